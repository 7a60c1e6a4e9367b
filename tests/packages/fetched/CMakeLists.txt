# A project that builds dodiff as part of itself, from the git repository at URL, and checks that it is a good guest.
cmake_minimum_required(VERSION 3.22)
project(outside LANGUAGES CXX)

function(settings_of_parent result)
  foreach(name BUILD_SHARED_LIBS BUILD_TESTING CMAKE_BUILD_TYPE CMAKE_CXX_COMPILER_LAUNCHER CMAKE_CXX_FLAGS
      CMAKE_CXX_FLAGS_RELEASE CMAKE_CXX_STANDARD CMAKE_EXE_LINKER_FLAGS CPACK_GENERATOR)
    string(APPEND settings "${name}=${${name}} ")
  endforeach()
  set(${result} "${settings}" PARENT_SCOPE)
endfunction()

settings_of_parent(before)
include(FetchContent)
FetchContent_Declare(dodiff GIT_REPOSITORY ${URL} GIT_TAG ${COMMIT})
FetchContent_MakeAvailable(dodiff)
settings_of_parent(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "dodiff changed\n${before}\nto\n${after}")
endif()

foreach(target dodiff_tests fit_line dodiff_bench dodiff_cli)
  if(TARGET ${target})
    message(FATAL_ERROR "dodiff added ${target}")
  endif()
endforeach()

add_executable(train_network ../train_network.cpp)
target_link_libraries(train_network PRIVATE dodiff::dodiff)
