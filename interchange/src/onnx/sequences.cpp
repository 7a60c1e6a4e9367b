#include "onnx/sequences.hpp"

namespace dodiff::detail::interchange {

void removeSequences(GraphData& graph) {
  std::map<std::string, NodeData*> splits;
  for (NodeData& node : graph.nodes) {
    if (node.opType == "SplitToSequence" && node.outputs.size() == 1 && !node.inputs.empty() &&
        node.inputs.size() <= 2)
      splits.emplace(node.outputs[0], &node);
  }
  if (splits.empty()) return;
  const auto takesElement = [](const NodeData& node) {
    return node.opType == "SequenceAt" && node.inputs.size() == 2;
  };
  for (const Declared& output : graph.outputs) splits.erase(output.name);
  for (const NodeData& node : graph.nodes) {
    for (const std::string& name : takesElement(node) ? Names{node.inputs[1]} : namesRead(node))
      splits.erase(name);
  }

  for (NodeData& node : graph.nodes) {
    if (!takesElement(node) || !splits.contains(node.inputs[0])) continue;
    const NodeData& split = *splits.at(node.inputs[0]);
    node.opType = pieceOfSplit;
    node.inputs.insert(node.inputs.begin() + 1, split.inputs.size() == 2 ? split.inputs[1] : "");
    node.attributes.insert(split.attributes.begin(), split.attributes.end());
  }
  for (const auto& [name, split] : splits) {
    split->opType = "Identity";
    split->inputs.resize(1);
    split->attributes.clear();
  }
}

}  // namespace dodiff::detail::interchange
