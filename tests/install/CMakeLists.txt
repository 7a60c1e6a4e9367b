# What a user writes.
cmake_minimum_required(VERSION 3.22)
project(outside LANGUAGES CXX)

find_package(dodiff REQUIRED)
add_executable(fit_line ../../examples/fit_line.cpp)
target_link_libraries(fit_line PRIVATE dodiff::dodiff)

if(TARGET dodiff::interchange)
  add_executable(fine_tune ../../examples/fine_tune.cpp)
  target_link_libraries(fine_tune PRIVATE dodiff::interchange)
endif()
