dodiff_module(validation AFTER train SMALL test_case SOURCES all_close.cpp test_case.cpp)
