# Sets DODIFF_ARCH_MACROS to the instruction sets that DODIFF_ARCH adds to plain x86-64, by the names of the compiler's
# macros: AVX2 for __AVX2__.

function(dodiff_macros_of arch result)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -march=${arch} -dM -E -x c++ /dev/null
    OUTPUT_VARIABLE definitions COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " __[A-Z0-9_]+__ 1\n" names "${definitions}")
  list(TRANSFORM names REPLACE " __(.*)__ 1\n" "\\1")
  list(SORT names)
  set(${result} ${names} PARENT_SCOPE)
endfunction()

set(DODIFF_ARCH_MACROS "")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  dodiff_macros_of(${DODIFF_ARCH} DODIFF_ARCH_MACROS)
  dodiff_macros_of(x86-64 plain_macros)
  list(REMOVE_ITEM DODIFF_ARCH_MACROS ${plain_macros})
endif()
