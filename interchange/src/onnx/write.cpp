// From nodes to an ONNX file.
#include <climits>
#include <set>

#include <onnx/onnx_pb.h>

#include "dodiff/interchange/export.hpp"

#include "export/exporter.hpp"
#include "export/prune.hpp"
#include "io/files.hpp"
#include "linalg/array/array_access.hpp"
#include "onnx/original.hpp"
#include "onnx/types.hpp"

namespace dodiff {
namespace detail::interchange {
namespace {

using Kind = onnx::AttributeProto;

void write(const NDArray& array, onnx::TensorProto& tensor) {
  tensor.set_data_type(static_cast<int>(onnxNumberOf(array.dataType())));
  tensor.mutable_dims()->Assign(array.shape().begin(), array.shape().end());
  tensor.set_raw_data(
      std::string(std::string_view(static_cast<const char*>(rawData(array)), byteCount(array))));
}

/// The open sizes of the model's inputs get names, such as "x_0".
void write(const Declared& declared, bool namesSizes, onnx::ValueInfoProto& info) {
  info.set_name(declared.name);
  auto& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(onnxNumberOf(std::get<DataType>(declared.type))));
  auto& shape = *type.mutable_shape();
  for (const std::int64_t size : declared.shape.value_or(Shape())) {
    auto& axis = *shape.add_dim();
    if (size != unknownSize) {
      axis.set_dim_value(size);
    } else if (namesSizes) {
      axis.set_dim_param(fmt::format("{}_{}", declared.name, shape.dim_size() - 1));
    }
  }
}

class Writer {
 public:
  static onnx::ModelProto modelOf(const GraphData& graph) {
    Writer writer;
    onnx::ModelProto model;
    model.set_ir_version(8);
    model.set_producer_name("dodiff");
    model.set_producer_version(DODIFF_VERSION);
    writer.writeGraph(graph, true, *model.mutable_graph());
    for (const std::string& domain : writer.domains_) {
      onnx::OperatorSetIdProto& opset = *model.add_opset_import();
      opset.set_domain(domain);
      opset.set_version(domain.empty() ? exportedOpset : 1);
    }
    return model;
  }

 private:
  void writeGraph(const GraphData& data, bool isModel, onnx::GraphProto& graph) {
    graph.set_name(isModel ? "model" : "body");
    for (const Declared& input : data.inputs) write(input, isModel, *graph.add_input());
    for (const Declared& output : data.outputs) write(output, false, *graph.add_output());
    for (const Stored& stored : data.stored) {
      onnx::TensorProto& tensor = *graph.add_initializer();
      tensor.set_name(stored.name);
      if (!stored.trained) tensor.set_doc_string(std::string(frozenNote));
      write(std::get<NDArray>(stored.value), tensor);
    }
    for (const NodeData& node : data.nodes) writeNode(node, *graph.add_node());
  }

  void writeNode(const NodeData& data, onnx::NodeProto& node) {
    const std::size_t dot = data.opType.rfind('.');
    node.set_op_type(data.opType.substr(dot + 1));
    if (dot != std::string::npos) node.set_domain(*domains_.insert(data.opType.substr(0, dot)).first);
    if (!data.note.empty()) node.set_doc_string(data.note);
    for (const std::string& input : data.inputs) node.add_input(input);
    for (const std::string& output : data.outputs) node.add_output(output);
    for (const auto& [name, value] : data.attributes) {
      onnx::AttributeProto& attribute = *node.add_attribute();
      attribute.set_name(name);
      attribute.set_type(writeValue(value, attribute));
    }
  }

  Kind::AttributeType writeValue(const AttributeData& value, onnx::AttributeProto& attribute) {
    if (const auto* integer = std::get_if<std::int64_t>(&value)) {
      attribute.set_i(*integer);
      return Kind::INT;
    }
    if (const auto* number = std::get_if<double>(&value)) {
      attribute.set_f(static_cast<float>(*number));
      return Kind::FLOAT;
    }
    if (const auto* text = std::get_if<std::string>(&value)) {
      attribute.set_s(*text);
      return Kind::STRING;
    }
    if (const auto* list = std::get_if<Integers>(&value)) {
      attribute.mutable_ints()->Assign(list->begin(), list->end());
      return Kind::INTS;
    }
    if (const auto* array = std::get_if<NDArray>(&value)) {
      write(*array, *attribute.mutable_t());
      return Kind::TENSOR;
    }
    writeGraph(*std::get<Body>(value), false, *attribute.mutable_g());
    return Kind::GRAPH;
  }

  std::set<std::string> domains_ = {""};
};

onnx::ModelProto modelOf(const SDVariables& outputs, const ExportOptions& options) {
  if (outputs.empty()) fail("it needs at least one output");
  const Transaction scratch(graphOf(outputs.front()));
  GraphData graph = Exporter::graphOf(outputs, options.mappings);
  Problems problems;
  prune(graph, problems);
  problems.report("exported");
  onnx::ModelProto model = Writer::modelOf(graph);
  if (!options.original.empty()) takeAfter(options.original, outputs.front().sameDiff(), model);
  return model;
}

}  // namespace
}  // namespace detail::interchange

void exportOnnx(const SDVariables& outputs, const std::filesystem::path& path, const ExportOptions& options) {
  using namespace detail;
  withFile("exportOnnx", path, [&] {
    refuseExtensions(path, "ONNX", {".npy", ".npz", ".safetensors"});
    const onnx::ModelProto model = interchange::modelOf(outputs, options);
    if (model.ByteSizeLong() > INT_MAX)
      fail("the model takes {} bytes, but a protocol buffer is limited to 2 GiB", model.ByteSizeLong());
    writeFile(path, {model.SerializeAsString()});
  });
}

}  // namespace dodiff
