dodiff_module(validation AFTER train SOURCES all_close.cpp test_case.cpp)
