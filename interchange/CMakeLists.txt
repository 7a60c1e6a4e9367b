# A library of its own, so that the core does not depend on protobuf.

# As system headers, since they are not ours to lint.
protobuf_generate_cpp(message_sources message_headers src/tensorflow/graph_def.proto src/tensor_board/event.proto)
add_library(dodiff_messages OBJECT ${message_sources})
set_target_properties(dodiff_messages PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(dodiff_messages SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(dodiff_messages PUBLIC protobuf::libprotobuf)

set(sources
  export/elementwise_rules.cpp
  export/exporter.cpp
  export/indexing_rules.cpp
  export/layer_rules.cpp
  export/prune.cpp
  export/reduction_rules.cpp
  export/regions.cpp
  export/rules.cpp
  export/shape_rules.cpp
  export/special_functions.cpp
  export/window_rules.cpp
  graph_data.cpp
  import/imported_node.cpp
  import/importer.cpp
  import/known_values.cpp
  import/mapping.cpp
  import/size_rules.cpp
  import/spelled_attention.cpp
  onnx/ops/activations.cpp
  onnx/ops/arithmetic.cpp
  onnx/ops/attention.cpp
  onnx/ops/code_sums.cpp
  onnx/ops/control_flow.cpp
  onnx/ops/convolution.cpp
  onnx/ops/families.cpp
  onnx/ops/generators.cpp
  onnx/ops/grids.cpp
  onnx/ops/indexing.cpp
  onnx/ops/losses.cpp
  onnx/ops/matrices.cpp
  onnx/ops/normalization.cpp
  onnx/ops/parts.cpp
  onnx/ops/pooling.cpp
  onnx/ops/quantization.cpp
  onnx/ops/recurrent.cpp
  onnx/ops/reductions.cpp
  onnx/ops/resampling.cpp
  onnx/ops/shapes.cpp
  onnx/ops/sliding.cpp
  onnx/original.cpp
  onnx/parameters/by_names.cpp
  onnx/parameters/dynamo.cpp
  onnx/parameters/fx_program.cpp
  onnx/parameters/merged_calls.cpp
  onnx/parameters/merged_splits.cpp
  onnx/parameters/stored_weights.cpp
  onnx/read.cpp
  onnx/sequences.cpp
  onnx/tensor_reader.cpp
  onnx/types.cpp
  onnx/write.cpp
  rearranging.cpp
  tensor_board/tensor_board.cpp
  tensorflow/graph_def.cpp
  tensorflow/ops/arithmetic.cpp
  tensorflow/ops/families.cpp
  tensorflow/ops/networks.cpp
  tensorflow/ops/quantization.cpp
  tensorflow/ops/shapes.cpp
  tensorflow/read.cpp
  whole_numbers.cpp)
list(TRANSFORM sources PREPEND src/)

dodiff_library(dodiff_interchange interchange ${sources})
set_target_properties(dodiff_interchange PROPERTIES INSTALL_RPATH $ORIGIN)
target_include_directories(dodiff_interchange
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  PRIVATE src internal)
target_link_libraries(dodiff_interchange PUBLIC dodiff::dodiff
  PRIVATE $<BUILD_INTERFACE:dodiff_messages> ${DODIFF_ONNX_PREFIX}onnx_proto protobuf::libprotobuf)
target_compile_definitions(dodiff_interchange PRIVATE DODIFF_VERSION="${PROJECT_VERSION}")
# It has no hot loop.
target_compile_options(dodiff_interchange PRIVATE $<$<CONFIG:Release>:-Os> -fno-semantic-interposition)
dodiff_uses_internals(dodiff_interchange)
dodiff_warnings(dodiff_interchange)

install(DIRECTORY include/ TYPE INCLUDE)
