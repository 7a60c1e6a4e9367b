#include "dodiff/io/built_in_ops.hpp"

#include "autodiff/graph.hpp"
#include "autodiff/region.hpp"
#include "io/saved_model.hpp"
#include "io/stored_array.hpp"
#include "linalg/array/type_set.hpp"
#include "model/attribute_json.hpp"

namespace dodiff::detail {
namespace {

Json placesOf(const std::vector<const Variable*>& variables) {
  Json places = Json::array();
  for (const Variable* variable : variables) places.push_back(variable->id);
  return places;
}

/// The plain number that gives a constant its value, if there is one.
std::optional<Attribute> numberOf(const Variable& constant) {
  if (!constant.number) return std::nullopt;
  if (!types::differentiable.has(constant.type.dataType))
    return constant.value.castTo(DataType::Int64).item<std::int64_t>();
  const auto number = constant.number->toArray(DataType::Float64).item<double>();
  const NDArray again = Scalar(number).toArray(constant.type.dataType);
  return bytesOf(again) == bytesOf(constant.value) ? std::optional<Attribute>(number) : std::nullopt;
}

Json leafLine(const Variable& leaf, Arrays& arrays) {
  const VariableType kind = leaf.creator == nullptr ? leaf.kind : VariableType::PlaceHolder;
  Json line = {{"leaf", leaf.frozen ? "frozen" : toText(kind)},
               {"name", leaf.name},
               {"type", toString(leaf.type.dataType)},
               {"shape", leaf.type.shape.toVector()}};
  if (!leaf.purpose.empty()) line["purpose"] = leaf.purpose;
  if (const auto number = numberOf(leaf)) {
    line["number"] = toJson(*number);
  } else if (leaf.kind == VariableType::Constant) {
    arrays.emplace(constantKey(leaf.name), leaf.value);
  } else if (isWritable(leaf)) {
    if (isReservedName(leaf.name) && &leaf != leaf.graph->runContext().runs)
      fail("{} must be renamed: names that start with \"dodiff/\" are the library's", shown(leaf.name));
    arrays.emplace(leaf.name, &leaf == leaf.graph->runContext().runs ? copyOfValue(leaf) : leaf.value);
  }
  return line;
}

Json nodeLine(const Node& node) {
  const bool isOwn = isOwnOp(*node.op);
  Json line = {
      {isOwn ? "ownOp" : "op", node.traits.isCustomGradient() ? "custom_gradient" : node.op->opName()},
      {"args", placesOf(node.inputs)}};
  for (const Variable* output : node.outputs) {
    line["names"].push_back(output->name);
    if (isOwn)
      line["types"].push_back(
          {{"type", toString(output->type.dataType)}, {"shape", output->type.shape.toVector()}});
  }
  for (const auto& [name, attribute] : node.op->attributes()) line["attributes"][name] = toJson(attribute);
  if (node.origin != nullptr) line["origin"] = node.origin->outputs.front()->id;
  return line;
}

}  // namespace

bool isOwnOp(const DifferentialFunction& op) {
  const OpTraits traits = Access::traits(op);
  return !traits.isCustomGradient() && (!traits.builtIn || builtInOps().find(op.opName()) == nullptr);
}

SavedModel flatten(const Graph& graph, std::size_t variableCount) {
  Json first = {{"seed", graph.options().seed},
                {"streams", graph.runContext().streams},
                {"losses", placesOf(membersOf(graph, graph.losses()))}};
  if (!graph.outputs().empty()) first["outputs"] = placesOf(membersOf(graph, graph.outputs()));
  if (graph.runContext().training != nullptr) first["training"] = graph.runContext().training->id;
  if (graph.runContext().runs != nullptr) first["runs"] = graph.runContext().runs->id;
  if (graph.fitted().steps != 0)
    first["fitted"] = {{"epochs", graph.fitted().epochs}, {"steps", graph.fitted().steps}};

  SavedModel model{jsonText(first) + '\n', {}};
  for (const auto& variable : graph.variables()) {
    if (variable->id == variableCount) break;
    const Node* node = variable->creator;
    if (node != nullptr && node->traits.isTransient) node = nullptr;
    if (node != nullptr && node->outputs.front() != variable.get()) continue;
    model.graph += jsonText(node != nullptr ? nodeLine(*node) : leafLine(*variable, model.arrays)) + '\n';
  }
  return model;
}

SameDiff rebuiltWith(const SameDiff& sd, const Arrays& values,
                     const std::map<std::string, Attributes>& attributes) {
  const auto lock = Access::graph(sd).lock();
  const SavedModel original = flatten(Access::graph(sd));
  SavedModel changed{{}, values};
  changed.arrays.insert(original.arrays.begin(), original.arrays.end());
  for (auto& [name, array] : changed.arrays) array = array.dup();
  for (std::string_view lines = original.graph; !lines.empty();) {
    Json line = parseJson(takeUntil(lines, "\n"));
    if (line.contains("leaf") && values.contains(line["name"]))
      line["shape"] = values.at(line["name"]).shape().toVector();
    if (line.contains("names") && attributes.contains(line["names"][0])) {
      for (const auto& [name, attribute] : attributes.at(line["names"][0]))
        line["attributes"][name] = toJson(attribute);
    }
    changed.graph += jsonText(line) + '\n';
  }
  return rebuild(changed, {});
}

}  // namespace dodiff::detail
