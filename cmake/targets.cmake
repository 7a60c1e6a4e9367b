# The library, and the functions that add a module to it or a program beside it.

function(dodiff_shared_library target)
  set_target_properties(${target} PROPERTIES
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  # nodelete: the worker threads outlive dlclose, so their code must too.
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map LINKER:-z,nodelete LINKER:--no-undefined)
endfunction()

add_library(dodiff SHARED)
add_library(dodiff::dodiff ALIAS dodiff)
target_compile_features(dodiff PUBLIC cxx_std_20)
target_include_directories(dodiff PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
dodiff_shared_library(dodiff)

function(dodiff_warnings target)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${DODIFF_WARNINGS_AS_ERRORS}>:-Werror>)
endfunction()

# dodiff_module(<name> [AFTER <previous module>] SOURCES <file>... [LIBRARIES <target>...])
function(dodiff_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" AFTER "SOURCES;LIBRARIES")
  set(target dodiff_${name})
  set(here ${CMAKE_CURRENT_SOURCE_DIR})
  list(TRANSFORM arg_SOURCES PREPEND src/)
  add_library(${target} OBJECT ${arg_SOURCES})
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON)
  target_include_directories(${target} PUBLIC ${here}/include ${here}/internal PRIVATE ${here}/src)
  target_link_libraries(${target} PUBLIC ${arg_LIBRARIES} $<$<BOOL:${arg_AFTER}>:dodiff_${arg_AFTER}>)
  dodiff_warnings(${target})
  target_compile_options(${target} PRIVATE
    -march=${DODIFF_ARCH}
    -fno-semantic-interposition
    -ffp-contract=off # a product is fused with a sum only where a kernel says so
    -fwrapv # integer ops wrap
    -fno-math-errno -fno-trapping-math) # these change no value, and let sqrt and ?: vectorise
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_compile_options(${target} PRIVATE -mprefer-vector-width=512) # as wide as xsimd's loops
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12.3)
    # These fire inside its own AVX-512 intrinsics.
    target_compile_options(${target} PRIVATE -Wno-uninitialized -Wno-maybe-uninitialized)
  endif()

  target_sources(dodiff PRIVATE $<TARGET_OBJECTS:${target}>)
  target_link_libraries(dodiff PRIVATE ${arg_LIBRARIES})
  target_include_directories(dodiff PUBLIC $<BUILD_INTERFACE:${here}/include>)
  install(DIRECTORY include/ TYPE INCLUDE)
endfunction()

# In a module with no hot loop, -O3 would only add bytes and build time.
function(dodiff_has_no_kernels module)
  target_compile_options(dodiff_${module} PRIVATE $<$<CONFIG:Release>:-O2>)
endfunction()

# For what is built beside the library, and sees the headers that its modules share.
function(dodiff_uses_internals target)
  foreach(module linalg autodiff ops io)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/${module}/internal)
  endforeach()
  target_link_libraries(${target} PRIVATE fmt::fmt)
endfunction()

# dodiff_program(<name> <source>...): a program that sees the public headers alone, as a user's does.
function(dodiff_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE dodiff::dodiff)
  dodiff_warnings(${name})
endfunction()
