# These tests compile what exportC writes, and load it.
include(CheckLanguage)
check_language(C)
if(CMAKE_CROSSCOMPILING OR NOT CMAKE_C_COMPILER)
  add_test(NAME "exported C gives the plan's numbers" COMMAND ${CMAKE_COMMAND} -E echo "no C compiler for this machine")
  set_tests_properties("exported C gives the plan's numbers" PROPERTIES SKIP_REGULAR_EXPRESSION .)
  return()
endif()

dodiff_program(dodiff_c_source_tests exports.cpp test_c_files.cpp test_c_numbers.cpp test_c_op_table.cpp)
target_link_libraries(dodiff_c_source_tests PRIVATE test_support ${CMAKE_DL_LIBS})
target_compile_definitions(dodiff_c_source_tests PRIVATE
  C_COMPILER="${CMAKE_C_COMPILER}" CXX_COMPILER="${CMAKE_CXX_COMPILER}")
if(DODIFF_PROGRAM)
  target_sources(dodiff_c_source_tests PRIVATE test_c_program.cpp)
  add_dependencies(dodiff_c_source_tests dodiff_cli)
  set_source_files_properties(test_c_program.cpp PROPERTIES
    COMPILE_DEFINITIONS DODIFF_PROGRAM="$<TARGET_FILE:dodiff_cli>")
endif()
if(DODIFF_BUILD_EXAMPLES)
  add_dependencies(dodiff_c_source_tests pendulum_to_c)
  set_source_files_properties(test_c_files.cpp PROPERTIES
    COMPILE_DEFINITIONS PENDULUM_TO_C="$<TARGET_FILE:pendulum_to_c>")
endif()
catch_discover_tests(dodiff_c_source_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
