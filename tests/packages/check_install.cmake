# Installs the build in BINARY_DIR and moves it. Then builds programs against it, through find_package and through
# pkg-config, and runs them. All of that happens in WORK. INTERCHANGE, MPI and PROGRAM say what the build has.
file(REMOVE_RECURSE ${WORK})
file(COPY ${CMAKE_CURRENT_LIST_DIR} ${CMAKE_CURRENT_LIST_DIR}/../compatibility DESTINATION ${WORK})
load_cache(${BINARY_DIR} READ_WITH_PREFIX "" CMAKE_CXX_COMPILER CMAKE_CXX_FLAGS CMAKE_GENERATOR CMAKE_INSTALL_LIBDIR)

macro(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${WORK} OUTPUT_VARIABLE output ECHO_OUTPUT_VARIABLE
    COMMAND_ERROR_IS_FATAL ANY)
endmacro()

set(prefix ${WORK}/prefix)

# A dodiff that is installed on the system must not stand in for a missing file.
function(require_in_prefix)
  foreach(path ${ARGN})
    cmake_path(IS_PREFIX prefix ${path} NORMALIZE is_inside)
    if(NOT is_inside)
      message(FATAL_ERROR "${path} was used, which is not in ${prefix}")
    endif()
  endforeach()
endfunction()

run(${CMAKE_COMMAND} --install ${BINARY_DIR} --prefix ${WORK}/first)
file(RENAME ${WORK}/first ${prefix})

run(${CMAKE_COMMAND} -S packages/found -B build -G ${CMAKE_GENERATOR} -DCMAKE_PREFIX_PATH=${prefix}
  -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}" -DINTERCHANGE=${INTERCHANGE}
  -DMPI=${MPI})
load_cache(${WORK}/build READ_WITH_PREFIX "" dodiff_DIR)
require_in_prefix(${dodiff_DIR})
run(${CMAKE_COMMAND} --build build)
run(${CMAKE_CTEST_COMMAND} --test-dir build --output-on-failure --no-tests=error)

set(libraries ${prefix}/${CMAKE_INSTALL_LIBDIR})
set(ENV{PKG_CONFIG_PATH} ${libraries}/pkgconfig)
function(check_pkg_config package program)
  run(pkg-config --variable=pcfiledir ${package})
  require_in_prefix(${output})
  run(pkg-config --cflags --libs ${package})
  separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS} ${output}")
  run(${CMAKE_CXX_COMPILER} -std=c++20 packages/${program}.cpp ${flags} -Wl,-rpath,${libraries} -MD -o ${program})
  file(READ ${WORK}/${program}.d dependencies)
  string(REGEX MATCHALL "[^ ]*/include/dodiff/[^ \n]*" headers "${dependencies}")
  require_in_prefix(${headers})
  run(./${program})
endfunction()
check_pkg_config(dodiff train_network)
if(INTERCHANGE)
  check_pkg_config(dodiff-interchange round_trip)
endif()
if(MPI)
  check_pkg_config(dodiff-mpi sum_ranks)
endif()
if(PROGRAM)
  run(${prefix}/bin/dodiff summary square.onnx)
endif()
