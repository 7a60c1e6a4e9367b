# Installs the build in BINARY_DIR and moves it. Then builds programs against it, through find_package and through
# pkg-config, and runs them. All of that happens in WORK.
file(REMOVE_RECURSE ${WORK})
file(COPY ${CMAKE_CURRENT_LIST_DIR} ${CMAKE_CURRENT_LIST_DIR}/../compatibility DESTINATION ${WORK})
load_cache(${BINARY_DIR} READ_WITH_PREFIX "" CMAKE_CXX_COMPILER CMAKE_CXX_FLAGS CMAKE_GENERATOR CMAKE_INSTALL_LIBDIR)

macro(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${WORK} OUTPUT_VARIABLE output ECHO_OUTPUT_VARIABLE
    COMMAND_ERROR_IS_FATAL ANY)
endmacro()

set(prefix ${WORK}/prefix)
run(${CMAKE_COMMAND} --install ${BINARY_DIR} --prefix ${WORK}/first)
file(RENAME ${WORK}/first ${prefix})

run(${CMAKE_COMMAND} -S packages/found -B build -G ${CMAKE_GENERATOR} -DCMAKE_PREFIX_PATH=${prefix}
  -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}")
run(${CMAKE_COMMAND} --build build)
run(${CMAKE_CTEST_COMMAND} --test-dir build --output-on-failure --no-tests=error)

set(libraries ${prefix}/${CMAKE_INSTALL_LIBDIR})
set(ENV{PKG_CONFIG_PATH} ${libraries}/pkgconfig)
function(check_pkg_config package program)
  run(pkg-config --cflags --libs ${package})
  separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS} ${output}")
  run(${CMAKE_CXX_COMPILER} -std=c++20 packages/${program}.cpp ${flags} -Wl,-rpath,${libraries} -o ${program})
  run(./${program})
endfunction()
check_pkg_config(dodiff train_network)
if(EXISTS ${prefix}/include/dodiff/interchange.hpp)
  check_pkg_config(dodiff-interchange round_trip)
endif()
if(EXISTS ${prefix}/bin/dodiff)
  run(${prefix}/bin/dodiff summary square.onnx)
endif()
