# Stops at once on a system or a compiler that would only fail later, with a less helpful message.

if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  message(FATAL_ERROR "dodiff builds on Linux alone, but this is ${CMAKE_SYSTEM_NAME}. "
    "It needs ELF libraries, GNU binutils, and Linux's calls for threads. Use a Linux container or virtual machine.")
endif()
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "dodiff builds for x86_64 and aarch64, with pointers of 8 bytes, but this is "
    "${CMAKE_SYSTEM_PROCESSOR}, with pointers of ${CMAKE_SIZEOF_VOID_P}.")
endif()

# Before 16, clang cannot use libstdc++'s ranges or source_location.
set(least_GNU 12)
set(least_Clang 16)
set(least ${least_${CMAKE_CXX_COMPILER_ID}})
if(NOT least OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS least)
  message(FATAL_ERROR "dodiff needs GCC ${least_GNU} or later, or clang ${least_Clang} or later, but "
    "${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. "
    "Choose another in a new build folder, such as with -DCMAKE_CXX_COMPILER=g++.")
endif()
