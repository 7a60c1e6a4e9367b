// The ops that models compute shapes with, on elements that are formulas.
#include "import/size_rules.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "autodiff/region.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/shape_rules.hpp"
#include "linalg/array/type_set.hpp"

namespace dodiff::detail::interchange {
namespace {

constexpr std::int64_t mostElements = 4096;

/// Each gives an exact result, which is then rounded to the output's type.
using ElementRule = Size (*)(const Sizes& x);

const auto& elementRules() {
  static const std::map<std::string_view, ElementRule> rules = {
      {"add", [](const Sizes& x) { return x[0] + x[1]; }},
      {"subtract", [](const Sizes& x) { return x[0] - x[1]; }},
      {"multiply", [](const Sizes& x) { return x[0] * x[1]; }},
      {"divide", [](const Sizes& x) { return x[0] / x[1]; }},
      {"mod", [](const Sizes& x) { return x[0] - roundedDown(x[0] / x[1]) * x[1]; }},
      {"negative", [](const Sizes& x) { return 0 - x[0]; }},
      {"abs", [](const Sizes& x) { return x[0].mayBeNegative() ? most(x[0], 0 - x[0]) : x[0]; }},
      {"square", [](const Sizes& x) { return x[0] * x[0]; }},
      {"sqrt", [](const Sizes& x) { return Size::apply("sqrt", {x[0]}); }},
      {"reciprocal", [](const Sizes& x) { return 1 / x[0]; }},
      {"floor", [](const Sizes& x) { return roundedDown(x[0]); }},
      {"ceil", [](const Sizes& x) { return roundedUp(x[0]); }},
      {"minimum", [](const Sizes& x) { return least(x[0], x[1]); }},
      {"maximum", [](const Sizes& x) { return most(x[0], x[1]); }},
      {"clip", [](const Sizes& x) { return least(most(x[0], x[1]), x[2]); }},
      {"cast", [](const Sizes& x) { return x[0]; }},
      {"equal", [](const Sizes& x) { return equals(x[0], x[1]); }},
      {"not_equal", [](const Sizes& x) { return equals(equals(x[0], x[1]), 0); }},
      {"less", [](const Sizes& x) { return isBelow(x[0], x[1]); }},
      {"greater", [](const Sizes& x) { return isBelow(x[1], x[0]); }},
      {"less_equal", [](const Sizes& x) { return equals(isBelow(x[1], x[0]), 0); }},
      {"greater_equal", [](const Sizes& x) { return equals(isBelow(x[0], x[1]), 0); }},
      {"logical_not", [](const Sizes& x) { return equals(x[0], 0); }},
      {"logical_and", [](const Sizes& x) { return choose(x[0], x[1], 0); }},
      {"logical_or", [](const Sizes& x) { return choose(x[0], 1, x[1]); }},
      {"where", [](const Sizes& x) { return choose(x[0], x[1], x[2]); }},
  };
  return rules;
}

bool onlyMoves(std::string_view op) {
  static const std::set<std::string_view> names = {
      "broadcast_to", "concat",  "expand_dims",   "gather",       "identity",
      "merge_axes",   "permute", "reshape",       "reshape_like", "scatter_update",
      "split",        "squeeze", "stop_gradient", "strided_slice"};
  return names.contains(op);
}

Size rounded(const Size& exact, const Node& node) {
  const DataType type = node.outputs[0]->type.dataType;
  const std::string_view op = node.op->opName();
  if (type == DataType::Float32) return Size::apply("single", {exact});
  if (type == DataType::Bool && op == "cast") return equals(equals(exact, 0), 0);
  const bool hasFraction = op == "divide" || types::floating.has(node.inputs[0]->type.dataType);
  return types::integer.has(type) && hasFraction ? Size::apply("trunc", {exact}) : exact;
}

/// The element of an array of `shape` that is broadcast to a place of a larger one.
std::int64_t sourceOf(const std::vector<std::int64_t>& place, const Shape& shape) {
  std::int64_t element = 0;
  for (int axis = -shape.rank(); axis < 0; ++axis)
    element = element * shape[axis] + place[std::ssize(place) + axis] % shape[axis];
  return element;
}

Sizes byElement(const Node& node, const std::vector<Known>& inputs, ElementRule rule) {
  std::vector<Sizes> operands;
  for (const Known& input : inputs) operands.push_back(elementsOf(input));
  const Shape& shape = node.outputs[0]->type.shape;
  Sizes results;
  for (std::int64_t element = 0; element < shape.elementCount(); ++element) {
    Sizes x;
    for (std::size_t i = 0; i < inputs.size(); ++i)
      x.push_back(operands[i][sourceOf(indexOf(element, shape), node.inputs[i]->type.shape)]);
    results.push_back(rounded(rule(x), node));
  }
  return results;
}

/// The op's own kernel moves the numbers of the elements.
std::vector<Sizes> moved(const Node& node, const std::vector<Known>& inputs) {
  Sizes pool;
  std::vector<NDArray> arguments;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (i == 0 || node.op->opName() == "concat" || (i == 2 && readsValue(node, i))) {
      const auto first = static_cast<double>(pool.size());
      pool = joined(pool, elementsOf(inputs[i]));
      const NDArray numbers = NDArray::range(first, static_cast<double>(pool.size()), 1, DataType::Int64);
      arguments.push_back(numbers.reshape(node.inputs[i]->type.shape));
    } else if (const auto* array = std::get_if<NDArray>(&inputs[i])) {
      arguments.push_back(*array);
    } else {
      return {};
    }
  }
  std::vector<NDArray> outputs;
  for (const Variable* output : node.outputs)
    outputs.push_back(allocateArray(output->type.shape, DataType::Int64));
  node.op->forward(arguments, outputs);
  std::vector<Sizes> results;
  for (const NDArray& output : outputs) {
    Sizes& elements = results.emplace_back();
    for (const std::int64_t number : output.values<std::int64_t>()) elements.push_back(pool[number]);
  }
  return results;
}

}  // namespace

std::vector<Sizes> applyToSizes(const Node& node, const std::vector<Known>& inputs) {
  const std::string_view op = node.op->opName();
  if (!node.traits.builtIn) return {};
  if (op == "shape_of") return {sizesOf(node.op->arg())};
  const auto isLarge = [](const Variable* variable) {
    return variable->type.shape.elementCount() > mostElements;
  };
  if (std::ranges::any_of(node.inputs, isLarge) || std::ranges::any_of(node.outputs, isLarge)) return {};
  if (onlyMoves(op)) return moved(node, inputs);
  if (const auto rule = elementRules().find(op); rule != elementRules().end())
    return {byElement(node, inputs, rule->second)};
  if (node.outputs[0]->type.shape.elementCount() != 1) return {};
  const Sizes all = elementsOf(inputs[0]);
  if (op == "reduce_prod") return {{rounded(productOf(all), node)}};
  if (op == "reduce_sum") return {{rounded(std::accumulate(all.begin(), all.end(), Size(0)), node)}};
  if (op == "reduce_max" && !all.empty())
    return {{std::accumulate(all.begin() + 1, all.end(), all[0], most)}};
  if (op == "reduce_min" && !all.empty())
    return {{std::accumulate(all.begin() + 1, all.end(), all[0], least)}};
  return {};
}

}  // namespace dodiff::detail::interchange
