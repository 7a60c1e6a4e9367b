# The library as a guest in the user's process: its threads, stacks, signals and other libraries.

dodiff_program(dodiff_process_tests
  ${PROJECT_SOURCE_DIR}/linalg/src/threads/processors.cpp
  test_code_memory.cpp
  test_cpu_quota.cpp
  test_small_stack.cpp
  test_two_graphs.cpp
  test_workers.cpp)
target_include_directories(dodiff_process_tests PRIVATE
  ${PROJECT_SOURCE_DIR}/linalg/src ${PROJECT_SOURCE_DIR}/linalg/internal)
target_link_libraries(dodiff_process_tests PRIVATE test_support)
if(DODIFF_INTERCHANGE)
  target_link_libraries(dodiff_process_tests PRIVATE dodiff::interchange)
  target_compile_definitions(dodiff_process_tests PRIVATE INTERCHANGE)
endif()
if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  set(sanitized ON)
  target_compile_definitions(dodiff_process_tests PRIVATE SANITIZED)
endif()
catch_discover_tests(dodiff_process_tests PROPERTIES TIMEOUT 900)

# Each of these programs checks its own result, and exits with 77 where the machine cannot show it.
function(process_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

dodiff_program(pinned_thread pinned_thread.cpp)
target_link_libraries(pinned_thread PRIVATE Threads::Threads)
process_test("the default thread count and the workers follow the process, not a pinned thread" pinned_thread)

dodiff_program(outside_main outside_main.cpp)
process_test("a factorisation works before main starts and after it ends" outside_main)

find_library(DODIFF_SHARED_OPENBLAS libopenblas.so)
if(DODIFF_SHARED_OPENBLAS)
  dodiff_program(own_open_blas own_open_blas.cpp)
  target_link_libraries(own_open_blas PRIVATE ${DODIFF_SHARED_OPENBLAS})
  process_test("dodiff and the program's own OpenBLAS leave each other alone" own_open_blas)
endif()

# A sanitizer maps terabytes at the start.
if(DODIFF_PROGRAM AND NOT sanitized)
  process_test("the program starts and exits with 200 MB of address space"
    sh -c "ulimit -v 200000 && exec \"$0\" --version" $<TARGET_FILE:dodiff_cli>)
endif()

find_program(DODIFF_QEMU qemu-x86_64)
if(DODIFF_QEMU AND SSE4_2 IN_LIST DODIFF_ARCH_MACROS AND NOT sanitized)
  set(name "a library for a newer processor says what this one lacks")
  add_test(NAME ${name} COMMAND ${DODIFF_QEMU} -cpu Opteron_G1 $<TARGET_FILE:outside_main>)
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "this processor lacks.* SSE4_2.*DODIFF_ARCH=x86-64")
endif()
