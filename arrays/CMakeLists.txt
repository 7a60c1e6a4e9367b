dodiff_module(arrays AFTER derivatives SOURCES array_call.cpp compute.cpp functions.cpp operators.cpp)
dodiff_has_no_kernels(arrays)
