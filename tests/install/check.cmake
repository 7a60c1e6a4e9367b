# Installs the build and moves it, then builds the project in this folder against it and runs the programs.
set(work ${BINARY_DIR}/install_check)
file(REMOVE_RECURSE ${work})

macro(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output ECHO_OUTPUT_VARIABLE COMMAND_ERROR_IS_FATAL ANY)
endmacro()

run(${CMAKE_COMMAND} --install ${BINARY_DIR} --prefix ${work}/first)
file(RENAME ${work}/first ${work}/prefix)
run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR} -B ${work}/build -G ${GENERATOR}
  -DCMAKE_CXX_COMPILER=${COMPILER} -DCMAKE_PREFIX_PATH=${work}/prefix)
run(${CMAKE_COMMAND} --build ${work}/build)
run(${work}/build/fit_line)
if(NOT output STREQUAL "w = 3, b = 2\n")
  message(FATAL_ERROR "fit_line did not find the line 3 x + 2")
endif()
if(PROGRAM)
  run(${work}/prefix/bin/dodiff summary ${SOURCE_DIR}/tests/fixtures/pytorch/cnn_dynamo.onnx)
endif()
