#include "export/exporter.hpp"

#include <algorithm>

#include "linalg/array/array_access.hpp"

namespace dodiff::detail::interchange {

namespace {

/// Equal for two nodes that compute the same; for those that open sizes are worked out by, again and again.
std::optional<std::string> keyOf(const NodeData& node) {
  if (!listed(node.opType, "Add Cast Concat Div Floor Gather Max Min Mul Shape Squeeze Sub Unsqueeze"))
    return {};
  std::string key = node.opType;
  for (const std::string& input : node.inputs) key += fmt::format(" {:?}", input);
  for (const auto& [name, value] : node.attributes) {
    const auto* number = std::get_if<std::int64_t>(&value);
    if (number == nullptr) return {};
    key += fmt::format(" {}={}", name, *number);
  }
  return key;
}

}  // namespace

GraphData Exporter::graphOf(const SDVariables& outputs, const OpMappings& own) {
  Exporter exporter(own);
  const Graph& graph = detail::graphOf(outputs.front());
  const VariableList results = membersOf(graph, outputs);
  for (const auto& variable : graph.variables()) {
    if (variable->kind == VariableType::PlaceHolder || variable->kind == VariableType::Variable)
      exporter.taken_.insert(variable->name);
  }
  for (const Variable* result : results) exporter.taken_.insert(result->name);

  GraphData& model = exporter.model_;
  Scope scope{model};
  VariableSet done;
  for (const Variable* result : results) {
    if (!done.insert(result).second) fail("\"{}\" is among the outputs twice", result->name);
    const std::string name = exporter.nameOf(scope, result);
    if (name != result->name)
      model.nodes.push_back({.opType = "Identity", .inputs = {name}, .outputs = {result->name}});
    model.outputs.push_back({result->name, result->type.dataType, result->type.shape});
  }
  model.nodes.insert(model.nodes.begin(), exporter.constants_.begin(), exporter.constants_.end());
  std::ranges::sort(model.inputs, {}, [&](const Declared& input) { return graph.named(input.name).id; });
  return std::move(model);
}

std::string Exporter::freeName(const std::string& stem) {
  std::string name = stem;
  while (!taken_.insert(name).second) name = fmt::format("{}#{}", stem, taken_.size() + name.size());
  return name;
}

std::string Exporter::nameOf(Scope& scope, const Variable* variable) {
  if (const auto found = scope.names.find(variable); found != scope.names.end()) return found->second;
  if (variable->creator == nullptr) {
    const auto [found, isNew] = leaves_.try_emplace(variable);
    if (isNew) found->second = addLeaf(*variable);
    return found->second;
  }
  const auto isMissing = [&](const Node& node, std::size_t i) {
    return needsArgument(node, i) && !scope.names.contains(node.inputs[i]);
  };
  for (const Node* node : nodesOf({{variable}}, isMissing)) {
    const Names names = add(scope, *node);
    for (std::size_t i = 0; i < names.size(); ++i) scope.names.emplace(node->outputs[i], names[i]);
  }
  return scope.names.at(variable);
}

Names Exporter::namesOf(Scope& scope, const VariableList& variables) {
  Names names;
  for (const Variable* variable : variables) names.push_back(nameOf(scope, variable));
  return names;
}

/// Only vars become initialisers, since those are what an import trains. A frozen one says so.
std::string Exporter::addLeaf(const Variable& leaf) {
  constexpr std::size_t mostSharedBytes = 256;
  if (leaf.kind == VariableType::PlaceHolder) {
    model_.inputs.push_back({leaf.name, leaf.type.dataType, leaf.type.shape});
    return leaf.name;
  }
  if (leaf.kind == VariableType::Variable) {
    model_.stored.push_back({leaf.name, leaf.value, isTrained(leaf)});
    return leaf.name;
  }
  std::string name = freeName(leaf.kind == VariableType::State ? leaf.name + "/value" : leaf.name);
  if (leaf.kind == VariableType::Parameter) {
    const std::string reason = "a variable of a body: it has no value outside it";
    constants_.push_back({std::string(inexpressible), {}, {name}, {{"reason", reason}}, leaf.name});
    return name;
  }
  if (const std::size_t bytes = byteCount(leaf.value); bytes <= mostSharedBytes) {
    const std::string_view content(static_cast<const char*>(rawData(leaf.value)), bytes);
    const auto [found, isNew] =
        smallConstants_.emplace(fmt::format("{}{}{}", leaf.type.dataType, leaf.type.shape, content), name);
    if (!isNew) return found->second;
  }
  constants_.push_back({"Constant", {}, {name}, {{"value", leaf.value}}});
  return name;
}

/// An import makes a state again of an initialiser that only a batch norm reads. Others read the constant.
std::string Exporter::asStatistic(const Variable& leaf, const std::string& constant) {
  if (leaf.kind != VariableType::State) return constant;
  const auto [found, isNew] = statistics_.try_emplace(&leaf);
  if (isNew) model_.stored.push_back({found->second = freeName(leaf.name), leaf.value});
  return found->second;
}

Names Exporter::add(Scope& scope, const Node& node) {
  if (const auto* ready = dynamic_cast<const OnnxNode*>(node.op.get())) {
    NodeData data = ready->data();
    data.inputs = namesOf(scope, node.inputs);
    if (data.opType == "BatchNormalization") {
      for (const std::size_t i : {3, 4}) data.inputs[i] = asStatistic(*node.inputs[i], data.inputs[i]);
    }
    if (const auto name = shortCut(data)) return {*name};
    const std::optional<std::string> key = keyOf(data);
    if (!key) return emit(scope, data, node.outputs);
    const auto [found, isNew] = scope.made.try_emplace(*key);
    if (isNew) found->second = emit(scope, data, node.outputs);
    return found->second;
  }
  if (node.traits.holdsRegion) return addRegion(scope, node);
  Graph& graph = *node.outputs[0]->graph;
  SDVariables results;
  try {
    results = build({node.op->opName()}, graph, [&] { return rewrite(*node.op, own_); });
  } catch (const Error& error) {
    // It keeps its inputs, so that what is wrong with those is listed too.
    return emit(scope,
                {std::string(inexpressible),
                 namesOf(scope, node.inputs),
                 {},
                 {{"reason", std::string(error.what())}},
                 node.outputs[0]->name},
                node.outputs);
  }
  return namesOf(scope, membersOf(graph, results));
}

Names Exporter::emit(Scope& scope, NodeData data, const VariableList& outputs) {
  for (const Variable* output : outputs) data.outputs.push_back(freeName(output->name));
  if (data.opType == "Transpose" || data.opType == "ConstantOfShape")
    undoable_.emplace(data.outputs[0], data);
  // A loop need not transpose a weight at each step, and ONNX Runtime's fusion of that can lose an input.
  const bool isHoisted = data.opType == "Transpose" && !inBodies_.contains(data.inputs[0]);
  GraphData& graph = isHoisted ? model_ : scope.graph;
  if (&graph != &model_) inBodies_.insert(data.outputs.begin(), data.outputs.end());
  return graph.nodes.emplace_back(std::move(data)).outputs;
}

/// The value that a node would only give back, if any. Two transposes in a row become one.
std::optional<std::string> Exporter::shortCut(NodeData& data) const {
  const auto found = undoable_.find(data.inputs.at(0));
  const NodeData* maker = found == undoable_.end() ? nullptr : &found->second;
  if (data.opType == "Shape" && data.attributes.empty() && maker != nullptr &&
      maker->opType == "ConstantOfShape")
    return maker->inputs[0];
  if (data.opType != "Transpose" || !data.attributes.contains("perm")) return {};
  auto& order = std::get<Integers>(data.attributes["perm"]);
  if (maker != nullptr && maker->opType == "Transpose" && maker->attributes.contains("perm")) {
    for (std::int64_t& axis : order) axis = std::get<Integers>(maker->attributes.at("perm"))[axis];
    data.inputs = maker->inputs;
  }
  return std::ranges::is_sorted(order) ? std::optional(data.inputs[0]) : std::nullopt;
}

}  // namespace dodiff::detail::interchange
