# A project that uses the installed package.
cmake_minimum_required(VERSION 3.22)
project(outside LANGUAGES CXX)

find_package(dodiff 0.1 REQUIRED)
enable_testing()
file(GLOB programs ../train_network.cpp ../../compatibility/*.cpp)
foreach(source ${programs})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE dodiff::dodiff)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

if(TARGET dodiff::interchange)
  add_executable(round_trip ../round_trip.cpp)
  target_link_libraries(round_trip PRIVATE dodiff::interchange)
  add_test(NAME round_trip COMMAND round_trip)
endif()
