dodiff_module(catalogue AFTER solvers SOURCES built_in_ops.cpp)
