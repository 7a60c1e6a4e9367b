dodiff_program(dodiff_misuse_tests graph_misuses.cpp mischief.cpp op_misuses.cpp test_misuse.cpp test_refusals.cpp)
target_link_libraries(dodiff_misuse_tests PRIVATE test_support)
catch_discover_tests(dodiff_misuse_tests)

# A program of its own, since it replaces malloc and new.
dodiff_program(dodiff_heap_tests heap.cpp test_allocation.cpp test_out_of_memory.cpp)
target_link_libraries(dodiff_heap_tests PRIVATE test_support)
if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  target_compile_definitions(dodiff_heap_tests PRIVATE SANITIZED)
endif()
catch_discover_tests(dodiff_heap_tests TEST_SPEC "*" PROPERTIES TIMEOUT 900)
