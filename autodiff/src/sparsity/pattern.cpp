#include "autodiff/pattern.hpp"

#include <algorithm>
#include <numeric>

#include "graph/body.hpp"
#include "linalg/array/array_access.hpp"
#include "passes/lower.hpp"
#include "passes/passes.hpp"
#include "sparsity/tracing.hpp"

namespace dodiff::detail {
namespace {

void prepareAll(Program& program) {
  prepareKernels(program);
  for (const Instruction& instruction : program.instructions) {
    if (!instruction.kernel.step || std::holds_alternative<TrialStep>(instruction.kernel.step->work))
      continue;
    for (Body& body : instruction.kernel.step->bodies) prepareAll(body.program);
  }
}

VariableList leavesOf(const VariableList& results) {
  return frontierOf(results, [](const Variable*) { return false; }, needsArgument);
}

}  // namespace

Pattern Pattern::transposed() const {
  Pattern other{rowCount(), std::vector<std::int64_t>(columnCount + 2),
                std::vector<std::uint32_t>(columns.size())};
  for (const std::uint32_t column : columns) ++other.starts[column + 2];
  std::partial_sum(other.starts.begin(), other.starts.end(), other.starts.begin());
  for (std::int64_t index = 0; index < rowCount(); ++index) {
    for (const std::uint32_t column : row(index))
      other.columns[other.starts[column + 1]++] = static_cast<std::uint32_t>(index);
  }
  other.starts.pop_back();
  return other;
}

PatternFinder::PatternFinder(const VariableList& ends, const Arrays& feeds, Constants constants)
    : constants_(constants) {
  for (const auto& [placeHolder, array] : bindFeeds(*ends.front()->graph, feeds))
    feeds_.emplace(placeHolder, withoutData(array.shape(), array.dataType()));
  for (const Variable* leaf : leavesOf(ends)) {
    if (isKnown(leaf->type.shape)) continue;
    if (!feeds_.contains(leaf)) {
      fail("\"{}\" has shape {}, but a pattern needs every size; {}", leaf->name, leaf->type.shape,
           leaf->kind == VariableType::PlaceHolder ? "pass an array for it in the feeds"
                                                   : "inside a loop or vmap, none may be open");
    }
    premise_.shaped.emplace_back(leaf, feeds_.at(leaf).shape());
  }
  premise_.readsConstants = constants == Constants::Read;
  if (premise_.readsConstants) premise_.shaped.emplace_back(ends.back(), shapesOf({ends.back()})[0]);
}

/// Only a plan will know the values of these.
Bindings PatternFinder::bindingsFor(const VariableList& results) const {
  Bindings bindings = feeds_;
  const auto bind = [&](const Variable* each) {
    if (isKnown(each->type.shape)) bindings.emplace(each, withoutData(each->type.shape, each->type.dataType));
  };
  for (const Variable* leaf : leavesOf(results)) {
    if (!isFixedConstant(*leaf)) bind(leaf);
  }
  for (const Node* node : nodesOf({results}, needsArgument)) {
    if (node->traits.gatesTraining) bind(node->outputs[0]);
  }
  return bindings;
}

std::vector<Shape> PatternFinder::shapesOf(const VariableList& variables) const {
  std::vector<Shape> shapes;
  for (const Variable* variable : variables) shapes.push_back(variable->type.shape);
  if (feeds_.empty() && std::ranges::all_of(shapes, isKnown)) return shapes;
  const Program program = lower(*variables.front()->graph, variables, bindingsFor(variables));
  for (std::size_t i = 0; i < shapes.size(); ++i) shapes[i] = program.values[program.outputs[i]].type.shape;
  return shapes;
}

std::optional<Pattern> PatternFinder::find(const VariableList& results, const VariableList& sources,
                                           std::int64_t mostEntries) const {
  const std::vector<Shape> shapes = shapesOf(sources);
  Pattern pattern;
  for (const Shape& shape : shapes) pattern.columnCount += shape.elementCount();
  ElementSets sets(pattern.columnCount);

  Bindings bindings = bindingsFor(results);
  TracedList parameters;
  for (std::int64_t first = 0; const Shape& shape : shapes) {
    const Variable* source = sources[parameters.size()];
    bindings.insert_or_assign(source, withoutData(shape, source->type.dataType));
    SetIds own(shape.elementCount());
    std::iota(own.begin(), own.end(), ElementSets::only(first));
    first += shape.elementCount();
    parameters.push_back({std::make_shared<const SetIds>(std::move(own))});
  }
  Body body{{}, sources, lower(*results.front()->graph, results, bindings)};
  const bool readsConstants = constants_ == Constants::Read;
  body.program.passes.simplify = readsConstants;
  prepareAll(body.program);
  for (Value& value : body.program.values) {
    if (!readsConstants && value.source != Value::Source::Computed) value.source = Value::Source::Stored;
  }

  const TracedList traced = traceBody(body, parameters, sets);
  for (std::size_t i = 0; i < traced.size(); ++i) {
    const std::int64_t count = body.program.values[body.program.outputs[i]].type.shape.elementCount();
    for (std::int64_t element = 0; element < count; ++element) {
      const std::span row = sets.elementsOf(traced[i].sets ? (*traced[i].sets)[element] : 0);
      if (std::ssize(row) > mostEntries - pattern.entryCount()) return std::nullopt;
      pattern.columns.insert(pattern.columns.end(), row.begin(), row.end());
      pattern.endRow();
    }
  }
  return pattern;
}

}  // namespace dodiff::detail
