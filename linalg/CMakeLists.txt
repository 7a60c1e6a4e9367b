dodiff_module(linalg
  SOURCES
    blas.cpp
    call_site.cpp
    conversion.cpp
    data_type.cpp
    element_map.cpp
    factorizations.cpp
    indexed_product.cpp
    matrix_product.cpp
    ndarray.cpp
    print.cpp
    scalar.cpp
    shape.cpp
    shapes.cpp
    small_gemm.cpp
    sparse_rows.cpp
    strided_copy.cpp
    strides.cpp
    sum_runs.cpp
    summation.cpp
    threads.cpp
  LIBRARIES fmt::fmt Threads::Threads xsimd xtensor ${DODIFF_OPENBLAS_LIBRARY})
target_include_directories(dodiff_linalg SYSTEM PRIVATE ${DODIFF_XTENSOR_BLAS_INCLUDE_DIR})
