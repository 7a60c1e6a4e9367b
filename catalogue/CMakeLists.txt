dodiff_module(catalogue AFTER scalars SOURCES built_in_ops.cpp)
