find_path(DODIFF_ONNX_NODE_TESTS test_abs/model.onnx PATHS /usr/share/libonnx-testdata/data/node
  DOC "The folder of ONNX's node tests")

dodiff_program(dodiff_interchange_tests
  onnx_text.cpp
  test_bad_models.cpp
  test_export.cpp
  test_exported_by_peers.cpp
  test_node_tests.cpp
  test_onnx_import.cpp)
target_link_libraries(dodiff_interchange_tests PRIVATE test_support dodiff::interchange onnx)
set_source_files_properties(test_node_tests.cpp PROPERTIES COMPILE_DEFINITIONS ONNX_NODE_TESTS="${DODIFF_ONNX_NODE_TESTS}")
if(DODIFF_PROGRAM)
  target_sources(dodiff_interchange_tests PRIVATE test_program.cpp)
  add_dependencies(dodiff_interchange_tests dodiff_cli)
  set_source_files_properties(test_program.cpp PROPERTIES
    COMPILE_DEFINITIONS "DODIFF_PROGRAM=\"$<TARGET_FILE:dodiff_cli>\";DODIFF_VERSION=\"${PROJECT_VERSION}\"")
endif()
catch_discover_tests(dodiff_interchange_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)

dodiff_program(write_exports write_exports.cpp)
target_link_libraries(write_exports PRIVATE test_support dodiff::interchange)
