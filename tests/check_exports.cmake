# A shared library's public symbols are all of namespace dodiff, and none of dodiff::detail.
# It takes GNU's nm, since LLVM's does not demangle a symbol that has a version.
execute_process(COMMAND nm --dynamic --defined-only --demangle ${LIBRARY}
  OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
if(NOT symbols MATCHES "dodiff::matmul")
  message(FATAL_ERROR "${LIBRARY} does not export matmul")
endif()
string(REGEX REPLACE "[^\n]*DODIFF_PRIVATE\n" "" symbols "${symbols}")
if(symbols MATCHES "\n[^\n(]*dodiff::detail::[^\n]*")
  message(FATAL_ERROR "this is exported as public:${CMAKE_MATCH_0}")
endif()
string(REGEX REPLACE "[^\n]*( dodiff::| A DODIFF)[^\n]*\n" "" symbols "${symbols}")
if(NOT symbols STREQUAL "")
  message(FATAL_ERROR "these are not dodiff's:\n${symbols}")
endif()
