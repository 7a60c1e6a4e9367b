dodiff_module(catalogue AFTER broadcast SOURCES built_in_ops.cpp)
