dodiff_module(scalars AFTER arrays SOURCES real.cpp real_functions.cpp)
target_compile_options(dodiff_scalars PRIVATE $<$<CONFIG:Release>:-Os>) # it only adds nodes
