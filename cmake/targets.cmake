# The library, and the functions that add a module to it or a program beside it.

# dodiff_library(<target> <name in the namespace> <source>...)
function(dodiff_library target name)
  add_library(${target} ${ARGN})
  add_library(dodiff::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    DEFINE_SYMBOL ""
    POSITION_INDEPENDENT_CODE ON
    VISIBILITY_INLINES_HIDDEN ON
    LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)
  # nodelete: the worker threads outlive dlclose, so their code must too.
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map LINKER:-z,nodelete)
  target_link_options(${target} PRIVATE LINKER:--gc-sections)
  if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize) # clang leaves a sanitizer's runtime to the program
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  install(TARGETS ${target} EXPORT dodiff)
endfunction()

dodiff_library(dodiff dodiff)
target_compile_features(dodiff PUBLIC cxx_std_20)
target_include_directories(dodiff PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

function(dodiff_warnings target)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${DODIFF_WARNINGS_AS_ERRORS}>:-Werror>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 22)
    target_compile_options(${target} PRIVATE -Wno-c2y-extensions) # Catch2's macros use __COUNTER__
  endif()
endfunction()

# dodiff_objects(<target> <sources> <folders>...)
# Most of a short file's compile time goes into its headers and their templates. So each folder is compiled as one
# unit, and so are the folders that are listed together. A name in an unnamed namespace must be unique in its unit.
function(dodiff_objects target sources)
  add_library(${target} OBJECT ${sources})
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    VISIBILITY_INLINES_HIDDEN ON
    UNITY_BUILD ${DODIFF_UNITY_BUILD}
    UNITY_BUILD_MODE GROUP)
  target_include_directories(${target} PRIVATE src)
  target_sources(dodiff PRIVATE $<TARGET_OBJECTS:${target}>)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY src OUTPUT_VARIABLE unit)
    foreach(folders ${ARGN})
      string(FIND " ${folders} " " ${unit} " place)
      if(NOT place EQUAL -1)
        set(unit ${folders})
      endif()
    endforeach()
    string(MAKE_C_IDENTIFIER ${unit} unit)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${unit})
  endforeach()
endfunction()

# dodiff_module(<name> [AFTER <previous module>] SOURCES <file>... [UNITS <folders>...]
#   [SMALL <start of a path>...] [LIBRARIES <target>...] [HEADERS <target>...])
# The SMALL sources only compose other ops or write text, so they are optimised for size. HEADERS are libraries that
# leave nothing to link.
function(dodiff_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" AFTER "SOURCES;UNITS;SMALL;LIBRARIES;HEADERS")
  set(target dodiff_${name})
  set(here ${CMAKE_CURRENT_SOURCE_DIR})
  list(TRANSFORM arg_SOURCES PREPEND src/)
  if(arg_SMALL)
    list(JOIN arg_SMALL | starts)
    set(small ${arg_SOURCES})
    list(FILTER small INCLUDE REGEX "^src/(${starts})")
    list(REMOVE_ITEM arg_SOURCES ${small})
  endif()
  dodiff_objects(${target} "${arg_SOURCES}" ${arg_UNITS})
  if(arg_SMALL)
    dodiff_objects(${target}_small "${small}" ${arg_UNITS})
    target_link_libraries(${target}_small PRIVATE ${target})
    target_compile_options(${target}_small PRIVATE $<TARGET_PROPERTY:${target},COMPILE_OPTIONS> $<$<CONFIG:Release>:-Os>)
  endif()
  target_include_directories(${target} PUBLIC ${here}/include ${here}/internal)
  target_link_libraries(${target} PUBLIC ${arg_LIBRARIES} ${arg_HEADERS} $<$<BOOL:${arg_AFTER}>:dodiff_${arg_AFTER}>)
  dodiff_warnings(${target})
  target_compile_options(${target} PRIVATE
    $<$<CONFIG:>:-O3> # for a parent project with no build type, whose kernels would crawl
    -march=${DODIFF_ARCH}
    -fno-semantic-interposition
    -ffunction-sections # so that the linker drops those that are always inlined
    -ffp-contract=off # a product is fused with a sum only where a kernel says so
    -fwrapv # integer ops wrap
    -fno-math-errno -fno-trapping-math) # these change no value, and let sqrt and ?: vectorise
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_compile_options(${target} PRIVATE
      -mprefer-vector-width=512 # as wide as xsimd's loops
      -falign-loops=32) # a short loop that straddles two cache lines is up to half as fast
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12.3)
    # These fire inside its own AVX-512 intrinsics.
    target_compile_options(${target} PRIVATE -Wno-uninitialized -Wno-maybe-uninitialized)
  elseif(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    target_compile_options(${target} PRIVATE -Wno-pass-failed) # some elementwise loops have no vector form
  endif()

  target_link_libraries(dodiff PRIVATE ${arg_LIBRARIES})
  target_include_directories(dodiff PUBLIC $<BUILD_INTERFACE:${here}/include>)
  install(DIRECTORY include/ TYPE INCLUDE)
endfunction()

# In a module with no hot loop, -O3 would only add bytes and build time.
function(dodiff_has_no_kernels module)
  target_compile_options(dodiff_${module} PRIVATE $<$<CONFIG:Release>:-O2>)
endfunction()

# For what is built beside the library, and sees the headers that its modules share.
function(dodiff_sees_internals target)
  foreach(module linalg autodiff ops io train)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/${module}/internal)
  endforeach()
  target_link_libraries(${target} PRIVATE fmt::fmt)
endfunction()

# These files keep no state, and need only the public API. So the shared library does not export them, and those
# who use them have their own copy.
add_library(dodiff_helpers OBJECT EXCLUDE_FROM_ALL io/src/files.cpp linalg/src/array/shape_rules.cpp)
set_target_properties(dodiff_helpers PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(dodiff_helpers PRIVATE dodiff)
dodiff_sees_internals(dodiff_helpers)
dodiff_warnings(dodiff_helpers)

function(dodiff_uses_internals target)
  dodiff_sees_internals(${target})
  if(BUILD_SHARED_LIBS)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:dodiff_helpers>)
  endif()
endfunction()

# dodiff_program(<name> <source>...): a program that sees the public headers alone, as a user's does.
function(dodiff_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE dodiff::dodiff)
  dodiff_warnings(${name})
endfunction()
