// The PyTorch program that the dynamo exporter's notes describe.
#pragma once

#include <set>

#include "onnx/parameters/parameters.hpp"

namespace dodiff::detail::interchange {

/// One op of PyTorch's, from a note such as
/// "%linear : [num_users=1] = call_function[target=torch.ops.aten.linear.default](args = (%x, %p_fc_weight),
/// ...".
struct FxCall {
  std::string name;
  std::string op;                  // such as "linear"
  Names arguments;                 // those that are tensors, in the order that the ONNX nodes read them
  std::vector<std::size_t> nodes;  // that it became
  std::string module = {};         // such as "layers.0.attention"
};

struct FxProgram {
  FxProgram(const GraphData& graph, const DynamoNotes& notes);

  /// The parameters that a stored array is, or was computed from.
  Names parametersBehind(const std::string& array) const;

  std::vector<FxCall> calls;
  std::map<std::string, std::string> tensors;  // the module's own, such as "fc.weight" for "p_fc_weight"
  std::set<std::string> parameters, buffers;   // by the module's names
  std::map<std::string, Names> foldedFrom;
  Names unseen;  // the parameters that no call and no array shows, in their order
};

}  // namespace dodiff::detail::interchange
