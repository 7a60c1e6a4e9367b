# Each rank runs all the test cases of one program. The ranks talk through shared memory and loopback alone.
set(mpirun ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe --bind-to none
  --mca oob_tcp_if_include lo --mca btl_tcp_if_include lo --mca pml ob1)

# mpi_test(<name> <ranks> <transport> <argument>...)
function(mpi_test name ranks transport)
  add_test(NAME ${name} COMMAND ${mpirun} --mca btl self,${transport} -n ${ranks} ${ARGN})
  # Open MPI does not free all that it allocates.
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 PROCESSORS 2 ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)
endfunction()

dodiff_program(dodiff_mpi_tests ranks.cpp test_all_reduce.cpp test_failures.cpp test_shared_fit.cpp
  ${PROJECT_SOURCE_DIR}/benchmarks/ranks/traffic.cpp)
target_include_directories(dodiff_mpi_tests PRIVATE ${PROJECT_SOURCE_DIR}/benchmarks)
target_link_libraries(dodiff_mpi_tests PRIVATE test_support dodiff::mpi MPI::MPI_CXX)
mpi_test("one rank trains" 1 vader $<TARGET_FILE:dodiff_mpi_tests>)
mpi_test("two ranks train together" 2 vader $<TARGET_FILE:dodiff_mpi_tests>)
mpi_test("three ranks train together" 3 vader $<TARGET_FILE:dodiff_mpi_tests>)
mpi_test("two ranks train together over TCP" 2 tcp $<TARGET_FILE:dodiff_mpi_tests>)
if(DODIFF_BUILD_EXAMPLES)
  mpi_test("example many_ranks" 2 vader $<TARGET_FILE:many_ranks>)
endif()

# These start mpirun themselves.
dodiff_program(one_rank one_rank.cpp)
target_link_libraries(one_rank PRIVATE test_support dodiff::mpi MPI::MPI_CXX)
dodiff_program(dodiff_mpirun_tests test_whole_runs.cpp)
target_link_libraries(dodiff_mpirun_tests PRIVATE test_support)
add_dependencies(dodiff_mpirun_tests one_rank)
list(POP_FRONT mpirun program)
list(JOIN mpirun " " options)
target_compile_definitions(dodiff_mpirun_tests PRIVATE
  MPIRUN="${program}" "MPIRUN_OPTIONS=\"${options} --mca btl self,vader\"" ONE_RANK="$<TARGET_FILE:one_rank>")
if(DODIFF_PROGRAM)
  add_dependencies(dodiff_mpirun_tests dodiff_cli)
  target_compile_definitions(dodiff_mpirun_tests PRIVATE DODIFF_PROGRAM="$<TARGET_FILE:dodiff_cli>")
endif()
catch_discover_tests(dodiff_mpirun_tests PROPERTIES TIMEOUT 600 PROCESSORS 2 ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)

if(BUILD_SHARED_LIBS)
  add_test(NAME "the core does not need MPI" COMMAND ${CMAKE_READELF} --dynamic $<TARGET_FILE:dodiff>)
  set_tests_properties("the core does not need MPI" PROPERTIES
    PASS_REGULAR_EXPRESSION NEEDED FAIL_REGULAR_EXPRESSION libmpi)
endif()
