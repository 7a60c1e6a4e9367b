#include "regions/region_op.hpp"

#include <algorithm>

#include "autodiff/nesting.hpp"
#include "graph/inspector.hpp"
#include "passes/lower.hpp"
#include "passes/reference.hpp"

namespace dodiff::detail {
namespace {

/// All the carries of the other loop, if this one takes the same steps with more beside them.
std::size_t sharedCarries(const DifferentialFunction& op, const DifferentialFunction& other) {
  if (typeid(op) != typeid(other)) return 0;
  const auto settingsOf = [](const DifferentialFunction& loop) {
    Attributes attributes = loop.attributes();
    for (const char* ofParts : {"parameters", "results", "carries", "sequences", "remembered"})
      attributes.erase(ofParts);
    return attributes;
  };
  const RegionParts wide = static_cast<const ControlFlowOp&>(op).parts();
  const RegionParts narrow = static_cast<const ControlFlowOp&>(other).parts();
  const auto startsWith = [](const PassedList& list, const PassedList& start) {
    const auto isSame = [](const Passed& a, const Passed& b) {
      return a.parameter == b.parameter && a.argument.isSame(b.argument);
    };
    return std::ranges::mismatch(list, start, isSame).in2 == start.end();
  };
  const bool extends =
      settingsOf(op) == settingsOf(other) && wide.control.isSame(narrow.control) &&
      startsWith(wide.carries, narrow.carries) && startsWith(wide.sequences, narrow.sequences) &&
      startsWith(wide.captures, narrow.captures) &&
      std::equal(narrow.bodies[0].begin(), narrow.bodies[0].begin() + std::ssize(narrow.carries),
                 wide.bodies[0].begin());
  return extends ? narrow.carries.size() : 0;
}

}  // namespace

RegionOp::RegionOp(const SDVariables& arguments, Attributes given)
    : DifferentialFunction(arguments), attributes_(std::move(given)) {
  if (arguments.empty()) fail("it takes at least one argument");
  parameters_ = variables("parameters");
  if (parameters_.size() > arguments.size()) fail("it has more parameters than arguments");
  if (regionOf({}).parameters.size() != parameters_.size()) fail("a variable is among its parameters twice");
}

SDVariables RegionOp::doDiff(const SDVariables& gradients) const {
  const Node& node = *Access::variable(outputVariable()).creator;
  if (gradients.size() != node.outputs.size())
    fail("doDiff takes {} gradients, not {}", node.outputs.size(), gradients.size());
  ArgSet wanted;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (carriesGradient(node, i)) wanted.add(i);
  }
  return build(node.site, graphOf(arg()), [&] { return differentiate(gradients, wanted); });
}

Region RegionOp::regionOf(const VariableList& results) const {
  requireStackForBody();  // a gradient rule sweeps over it
  return {results, {parameters_.begin(), parameters_.end()}};
}

PassedList RegionOp::passed(std::size_t begin, std::size_t end) const {
  PassedList list;
  for (std::size_t i = begin; i < end; ++i) list.push_back({parameters_[i], arg(static_cast<int>(i))});
  return list;
}

Types RegionOp::typesOf(const VariableList& results, InputTypes parameterTypes) const {
  Types types;
  if (!std::ranges::all_of(parameterTypes, isKnown, &TensorType::shape)) {
    for (const Variable* result : results) types.push_back(result->type);
    return types;
  }
  requireStackForBody();
  const Graph& graph = graphOf(arg());
  const auto lock = graph.lock();
  const Program program = lower(graph, results, bindTypes(parameters_, parameterTypes));
  for (const ValueId id : program.outputs) types.push_back(program.values[id].type);
  return types;
}

std::vector<NDArray> RegionOp::evaluate(const VariableList& results, InputArrays parameterValues) const {
  requireStackForBody();
  Bindings bindings;
  for (std::size_t i = 0; i < parameters_.size(); ++i) bindings.emplace(parameters_[i], parameterValues[i]);
  const Graph& graph = graphOf(arg());
  const auto lock = graph.lock();
  Inspector* inspector = graph.scope().inspector;
  if (inspector == nullptr) return evaluateReference(graph, results, bindings);
  return Access::variable(outputVariable()).creator->traits.solves
             ? inspector->evaluateSolver(results, bindings)
             : inspector->evaluate(results, bindings);
}

Body RegionOp::lowered(std::string_view role, const VariableList& results, InputTypes parameterTypes,
                       const KernelRequest& request, std::optional<std::size_t> changing) const {
  requireStackForBody();
  std::unordered_map<const Variable*, std::size_t> places;
  for (std::size_t i = 0; i < parameters_.size(); ++i) places.emplace(parameters_[i], i);

  Program program = results.empty()
                        ? Program()
                        : lower(*results.front()->graph, results, bindTypes(parameters_, parameterTypes));
  std::erase_if(program.feeds, [&](ValueId id) {
    Value& value = program.values[id];
    const std::size_t place = places.at(value.variable);
    value.invariant = changing && place >= *changing;
    const NDArray* constant = request.constants[place];
    if (constant == nullptr || place < changing.value_or(0)) return false;
    value.source = Value::Source::Constant;
    value.array = *constant;
    return true;
  });
  program.passes = request.passes;
  return {role, parameters_, std::move(program)};
}

ArgSet RegionOp::withCarriesThatDependOn(ArgSet wanted) const {
  const VariableList next = results();
  const std::vector<const Node*> nodes = nodesOf(regionOf(next), carriesGradient);
  for (bool grew = true; grew;) {
    grew = false;
    const VariableSet dependents = dependentsOf(chosen(parameters(), wanted), nodes);
    for (std::size_t i = 0; i < carryCount(); ++i) {
      if (wanted.has(i) || !dependents.contains(next[i]) ||
          !types::differentiable.has(next[i]->type.dataType))
        continue;
      wanted.add(i);
      grew = true;
    }
  }
  return wanted;
}

ArgSet RegionOp::argumentsBehind(ArgSet outputs) const {
  const VariableList all = results();
  const std::size_t count = outputVariables().size();  // a branch has so many results on each side
  VariableSet reached;
  for (bool grew = true; grew;) {
    grew = false;
    VariableList weighted;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (outputs.has(i % count)) weighted.push_back(all[i]);
    }
    reached = parametersRead(regionOf(weighted), carriesGradient);
    for (std::size_t i = 0; i < carryCount(); ++i) {
      if (outputs.has(i) || !reached.contains(parameters_[i])) continue;
      outputs.add(i);
      grew = true;
    }
  }
  ArgSet arguments;
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    if (i < carryCount() ? outputs.has(i) : reached.contains(parameters_[i])) arguments.add(i);
  }
  return arguments;
}

OpTraits RegionOp::traitsOfBody() const {
  OpTraits traits{.pure = false, .holdsRegion = true};
  if (carryCount() != 0) traits.outputsSharedWith = sharedCarries;
  const VariableSet read = parametersRead(body());
  for (std::size_t i = carryCount(); i < parameters_.size(); ++i) {
    if (!read.contains(parameters_[i])) traits.shapeOnly.add(i);
  }

  for (const Node* node : nodesOf(body(), everyEdge)) {
    traits.depth = std::max(traits.depth, node->traits.depth);
    traits.hasFreePhase = traits.hasFreePhase || node->traits.hasFreePhase;
  }
  requireNestingDepth(++traits.depth);
  return traits;
}

OpTraits RegionOp::traitsOfLoop() const {
  OpTraits traits = traitsOfBody();
  VariableList flattened;
  for (const Node* node : nodesOf(body(), readsValue)) {
    if (node->traits.tracksState && !mayTrackState()) {
      fail("\"{}\" cannot be tracked inside a loop or a branch; there, freeze the statistics or use none",
           node->inputs[1]->name);
    }
    int& lowest = traits.singularity.order;
    const int order = node->traits.singularity.order;
    if (order != 0 && (lowest == 0 || order < lowest)) lowest = order;
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      if (isFlatIn(*node, i)) flattened.push_back(node->inputs[i]);
    }
  }
  const VariableSet flat = parametersRead(regionOf(flattened));
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    if (flat.contains(parameters_[i])) traits.flat.add(i);
  }
  return traits;
}

}  // namespace dodiff::detail
