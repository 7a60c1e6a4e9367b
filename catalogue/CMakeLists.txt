dodiff_module(catalogue AFTER derivatives SOURCES built_in_ops.cpp)
