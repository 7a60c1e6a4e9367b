find_path(DODIFF_ONNX_NODE_TESTS test_abs/model.onnx PATHS /usr/share/libonnx-testdata/data/node
  DOC "The folder of ONNX's node tests")

dodiff_program(dodiff_interchange_tests
  onnx_text.cpp
  test_bad_models.cpp
  test_export.cpp
  test_exported_by_peers.cpp
  test_fused_layers.cpp
  test_onnx_import.cpp
  test_onnx_operators.cpp
  test_parameters.cpp)
target_link_libraries(dodiff_interchange_tests PRIVATE test_support dodiff::interchange
  ${DODIFF_ONNX_PREFIX}onnx ${DODIFF_ONNX_PREFIX}onnx_proto protobuf::libprotobuf)
if(DODIFF_ONNX_NODE_TESTS)
  target_sources(dodiff_interchange_tests PRIVATE test_node_tests.cpp)
  set_source_files_properties(test_node_tests.cpp PROPERTIES COMPILE_DEFINITIONS ONNX_NODE_TESTS="${DODIFF_ONNX_NODE_TESTS}")
else()
  add_test(NAME "each of ONNX's node tests passes, or is refused by name" COMMAND ${CMAKE_COMMAND} -E echo "no test data")
  set_tests_properties("each of ONNX's node tests passes, or is refused by name" PROPERTIES SKIP_REGULAR_EXPRESSION .)
endif()
if(DODIFF_BUILD_EXAMPLES)
  target_sources(dodiff_interchange_tests PRIVATE test_fine_tune.cpp)
  add_dependencies(dodiff_interchange_tests fine_tune)
  set_source_files_properties(test_fine_tune.cpp PROPERTIES COMPILE_DEFINITIONS FINE_TUNE="$<TARGET_FILE:fine_tune>")
endif()
if(DODIFF_PROGRAM)
  target_sources(dodiff_interchange_tests PRIVATE test_program.cpp)
  add_dependencies(dodiff_interchange_tests dodiff_cli)
  set_source_files_properties(test_program.cpp PROPERTIES
    COMPILE_DEFINITIONS "DODIFF_PROGRAM=\"$<TARGET_FILE:dodiff_cli>\";DODIFF_VERSION=\"${PROJECT_VERSION}\"")
endif()
catch_discover_tests(dodiff_interchange_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)

dodiff_program(write_exports write_exports.cpp)
target_link_libraries(write_exports PRIVATE test_support dodiff::interchange)
