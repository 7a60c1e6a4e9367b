# A program of its own, since it reads the library's internal headers.
dodiff_program(dodiff_formula_tests interpreter.cpp test_formulas.cpp)
dodiff_sees_internals(dodiff_formula_tests)
target_link_libraries(dodiff_formula_tests PRIVATE test_support ${CMAKE_DL_LIBS})
# Each instruction is to be rounded on its own.
target_compile_options(dodiff_formula_tests PRIVATE -ffp-contract=off -fwrapv)
catch_discover_tests(dodiff_formula_tests)
