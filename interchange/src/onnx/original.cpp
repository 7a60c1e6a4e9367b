#include "onnx/original.hpp"

#include <algorithm>

#include "interchange/producer.hpp"
#include "model_bytes.hpp"
#include "onnx/types.hpp"

namespace dodiff::detail::interchange {
namespace {

using Values = google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>;

void nameSizes(const Values& originals, Values& values) {
  for (onnx::ValueInfoProto& value : values) {
    const auto original = std::ranges::find(originals, value.name(), &onnx::ValueInfoProto::name);
    if (original == originals.end()) continue;
    const auto& named = original->type().tensor_type().shape().dim();
    auto& sizes = *value.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim();
    for (int axis = 0; named.size() == sizes.size() && axis < sizes.size(); ++axis) {
      if (named[axis].has_dim_param() && !sizes[axis].has_dim_value()) sizes[axis] = named[axis];
    }
  }
}

/// Those of the original that are still placeholders, in its order, and then any new ones.
Values inputsLike(const Values& originals, const SameDiff& sd, const Values& exported) {
  const auto find = [](const Values& among, const std::string& name) {
    return std::ranges::find(among, name, &onnx::ValueInfoProto::name);
  };
  Values inputs;
  for (const onnx::ValueInfoProto& original : originals) {
    if (const auto own = find(exported, original.name()); own != exported.end()) {
      *inputs.Add() = *own;
    } else if (sd.hasVariable(original.name()) &&
               sd.getVariable(original.name()).variableType() == VariableType::PlaceHolder) {
      onnx::ValueInfoProto& unread = *inputs.Add() = original;
      if (isHalf(unread.type().tensor_type().elem_type()))
        unread.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
    }
  }
  for (const onnx::ValueInfoProto& own : exported) {
    if (find(originals, own.name()) == originals.end()) *inputs.Add() = own;
  }
  return inputs;
}

onnx::ModelProto originalIn(const std::filesystem::path& path) {
  onnx::ModelProto source;
  withFile("the original", path, [&] {
    if (!source.ParseFromString(messageIn(path)) || !source.has_graph()) fail("it is not an ONNX model");
  });
  return source;
}

}  // namespace

std::string producerOf(const std::filesystem::path& path) { return originalIn(path).producer_name(); }

void takeAfter(const std::filesystem::path& original, const SameDiff& sd, onnx::ModelProto& model) {
  const onnx::ModelProto source = originalIn(original);
  *model.mutable_metadata_props() = source.metadata_props();
  if (source.has_doc_string()) model.set_doc_string(source.doc_string());
  onnx::GraphProto& graph = *model.mutable_graph();
  *graph.mutable_input() = inputsLike(source.graph().input(), sd, graph.input());
  nameSizes(source.graph().input(), *graph.mutable_input());
  nameSizes(source.graph().output(), *graph.mutable_output());
}

}  // namespace dodiff::detail::interchange
