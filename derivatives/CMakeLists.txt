dodiff_module(derivatives AFTER broadcast
  SMALL compressed_jacobian directions jacobian
  SOURCES coloring.cpp compressed_jacobian.cpp directions.cpp jacobian.cpp sparse_jacobian.cpp)
dodiff_has_no_kernels(derivatives)
