#include "import/known_values.hpp"

#include <algorithm>

#include "autodiff/region.hpp"
#include "import/size_rules.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/shape_rules.hpp"
#include "linalg/array/type_set.hpp"

namespace dodiff::detail::interchange {
namespace {

bool isSmall(const Variable* variable) {
  constexpr std::int64_t mostElements = 1 << 20;
  return isKnown(variable->type.shape) && variable->type.shape.elementCount() <= mostElements;
}

/// As an array, if none of them is open.
Known settled(const Sizes& elements, const TensorType& type) {
  std::vector<double> numbers;
  for (const Size& element : elements) {
    const auto number = element.number();
    if (!number) return elements;
    numbers.push_back(*number);
  }
  return NDArray::of(type.shape, numbers).castTo(type.dataType);
}

/// The node's outputs, or none. An input that gives only its shape is an array with no data.
std::vector<Known> outputsOf(const Node& node, const std::vector<Known>& inputs) {
  std::vector<NDArray> arrays;
  for (const Known& input : inputs) {
    if (const auto* array = std::get_if<NDArray>(&input)) arrays.push_back(*array);
  }
  if (arrays.size() == inputs.size()) {
    std::vector<NDArray> outputs;
    for (const Variable* output : node.outputs)
      outputs.push_back(allocateArray(output->type.shape, output->type.dataType));
    node.op->forward(arrays, outputs);
    return {outputs.begin(), outputs.end()};
  }
  std::vector<Known> outputs;
  for (const Sizes& elements : applyToSizes(node, inputs))
    outputs.push_back(settled(elements, node.outputs[outputs.size()]->type));
  return outputs;
}

using Found = std::unordered_map<const Variable*, Known>;

std::vector<Known> inputsOf(const Node& node, const Found& found) {
  std::vector<Known> inputs;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const auto& [type, shape] = node.inputs[i]->type;
    if (readsValue(node, i)) {
      inputs.push_back(found.at(node.inputs[i]));
    } else {
      inputs.push_back(isKnown(shape) ? Known(ArrayAccess::view(shape, type, nullptr, true)) : Sizes());
    }
  }
  return inputs;
}

}  // namespace

Sizes elementsOf(const Known& known) {
  if (const auto* sizes = std::get_if<Sizes>(&known)) return *sizes;
  const std::vector<double> numbers = std::get<NDArray>(known).castTo(DataType::Float64).toVector<double>();
  return {numbers.begin(), numbers.end()};
}

std::optional<NDArray> KnownValues::valueOfLeaf(const Variable& leaf, Need need) const {
  if (&leaf == leaf.graph->runContext().training) return {};
  if (leaf.kind == VariableType::Constant) return leaf.value;
  if (need == Need::Helpful && types::differentiable.has(leaf.type.dataType)) return {};
  if (leaf.kind == VariableType::Variable) return leaf.value;
  const auto offered = offered_.find(&leaf);
  return offered == offered_.end() ? std::nullopt : std::optional(offered->second);
}

std::optional<Known> KnownValues::find(In x, Need need) {
  const Variable* wanted = &Access::variable(x);
  Found found;
  bool possible = true;
  const auto mustCompute = [&](const Variable* variable) {
    if (const auto earlier = known_.find(variable->shared_from_this()); earlier != known_.end()) {
      found.emplace(variable, earlier->second);
    } else if (const Node* node = variable->creator) {
      possible = possible && node->traits.pure && std::ranges::all_of(node->outputs, isSmall);
      return possible;
    } else if (const auto value = valueOfLeaf(*variable, need)) {
      found.emplace(variable, *value);
    } else {
      possible = false;
    }
    return false;
  };
  const auto follows = [&](const Node& node, std::size_t i) {
    return readsValue(node, i) && mustCompute(node.inputs[i]);
  };
  const auto nodes = mustCompute(wanted) ? nodesOf({{wanted}}, follows) : std::vector<const Node*>();
  if (!possible) return {};

  for (const Node* node : nodes) {
    const std::vector<Known> outputs = outputsOf(*node, inputsOf(*node, found));
    if (outputs.empty()) return {};
    for (std::size_t i = 0; i < outputs.size(); ++i) found.emplace(node->outputs[i], outputs[i]);
  }

  // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): each stands alone
  for (const auto& [variable, value] : found) {
    known_.emplace(variable->shared_from_this(), value);
    if (variable->creator != nullptr || variable->kind == VariableType::Constant) continue;
    Variable& leaf = Access::variable(Access::handle(*variable));
    if (leaf.kind == VariableType::PlaceHolder) leaf.value = std::get<NDArray>(value).dup();
    leaf.kind = VariableType::Constant;
  }
  return found.at(wanted);
}

std::vector<std::string> KnownValues::missingInputs(In x) const {
  std::vector<std::string> names;
  const auto note = [&](const Variable* variable) {
    if (variable->kind == VariableType::PlaceHolder && !offered_.contains(variable) &&
        std::ranges::count(names, variable->name) == 0)
      names.push_back(variable->name);
    return true;
  };
  note(&Access::variable(x));
  nodesOf({{&Access::variable(x)}},
          [&](const Node& node, std::size_t i) { return readsValue(node, i) && note(node.inputs[i]); });
  return names;
}

}  // namespace dodiff::detail::interchange
