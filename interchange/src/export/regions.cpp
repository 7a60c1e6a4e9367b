// Branches and loops, as If, Scan and Loop.
#include <algorithm>

#include "autodiff/nesting.hpp"
#include "export/exporter.hpp"

namespace dodiff::detail::interchange {
namespace {

VariableList variablesIn(const Node& node, const std::string& name) {
  VariableList variables;
  for (const std::int64_t id : Rewritten(*node.op).get<Integers>(name))
    variables.push_back(node.outputs[0]->graph->variables()[id].get());
  return variables;
}

template <class List>
List firstOf(const List& list, std::size_t count) {
  return {list.begin(), list.begin() + static_cast<std::ptrdiff_t>(count)};
}

const TensorType integer{DataType::Int64, {}};

}  // namespace

Names Exporter::addRegion(Scope& scope, const Node& node) {
  requireStackForBody();
  const Names arguments = namesOf(scope, node.inputs);
  const std::string_view op = node.op->opName();
  if (op == "scan") return addScan(scope, node, arguments);
  if (op == "while_loop") return addLoop(scope, node, arguments);
  if (op == "trial") return {arguments.end() - std::ssize(node.outputs), arguments.end()};
  if (op == "cond") return addBranch(scope, node, arguments);
  return inlined(scope.graph, variablesIn(node, "parameters"), arguments, variablesIn(node, "results"));
}

Names Exporter::inlined(GraphData& graph, const VariableList& parameters, const Names& arguments,
                        const VariableList& results) {
  Scope inner{graph};
  for (std::size_t i = 0; i < parameters.size(); ++i) inner.names.emplace(parameters[i], arguments[i]);
  return namesOf(inner, results);
}

std::string Exporter::addInput(GraphData& body, const TensorType& type) {
  return body.inputs
      .emplace_back(Declared{*inBodies_.insert(freeName("parameter")).first, type.dataType, type.shape})
      .name;
}

/// A body's outputs must be its own.
void Exporter::addOutputs(GraphData& body, const Names& names, const VariableList& like) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    body.outputs.push_back({freeName("result"), like[i]->type.dataType, like[i]->type.shape});
    body.nodes.push_back({"Identity", {names[i]}, {body.outputs.back().name}});
  }
}

Names Exporter::addBranch(Scope& scope, const Node& node, const Names& arguments) {
  const auto branch = [&](const std::string& attribute) {
    GraphData body;
    const VariableList results = variablesIn(node, attribute);
    addOutputs(body, inlined(body, variablesIn(node, "parameters"), arguments, results), results);
    return std::make_shared<const GraphData>(std::move(body));
  };
  return emit(scope,
              {"If",
               {arguments.back()},
               {},
               {{"then_branch", branch("results")}, {"else_branch", branch("otherResults")}}},
              node.outputs);
}

Names Exporter::addScan(Scope& scope, const Node& node, Names arguments) {
  const Rewritten op(*node.op);
  Graph& graph = *node.outputs[0]->graph;
  const auto carries = static_cast<std::size_t>(op.get<int>("carries"));
  const std::size_t changing = carries + op.get<int>("sequences");
  VariableList parameters = variablesIn(node, "parameters");
  VariableList results = variablesIn(node, "results");
  const bool hasTrips = arguments.size() > parameters.size();

  GraphData body;
  Names inputs = firstOf(arguments, changing);
  for (std::size_t i = 0; i < changing; ++i) arguments[i] = addInput(body, parameters[i]->type);
  if (hasTrips || changing == carries) {  // Scan needs a sequence, and cannot stop early
    const Size length =
        changing == carries ? Size(op.get<std::int64_t>("length")) : Size(op[static_cast<int>(carries)], 0);
    inputs.push_back(nameOf(scope, &graph.member(countTo(op.sameDiff(), length))));
    arguments.push_back(addInput(body, integer));
  }
  if (hasTrips) {
    const SDVariable trips = Access::handle(*parameters.emplace_back(graph.addParameter(integer)));
    const SDVariable runs = Access::handle(*parameters.emplace_back(graph.addParameter(integer))) < trips;
    for (std::size_t i = 0; i < results.size(); ++i) {
      const SDVariable result = Access::handle(*results[i]);
      results[i] = &graph.member(
          where(runs, result, i < carries ? Access::handle(*parameters[i]) : scalarLike(result, 0)));
    }
  }
  addOutputs(body, inlined(body, parameters, arguments, results), results);

  AttributesData attributes = {{"num_scan_inputs", static_cast<std::int64_t>(inputs.size() - carries)},
                               {"body", std::make_shared<const GraphData>(std::move(body))}};
  if (op.get<bool>("reverse")) {
    attributes["scan_input_directions"] = Integers(inputs.size() - carries, 1);
    attributes["scan_output_directions"] = Integers(results.size() - carries, 1);
  }
  return emit(scope, {"Scan", inputs, {}, attributes}, node.outputs);
}

/// The count of trips is one more variable of the state.
Names Exporter::addLoop(Scope& scope, const Node& node, const Names& arguments) {
  Graph& graph = *node.outputs[0]->graph;
  const VariableList parameters = variablesIn(node, "parameters");
  const VariableList condition = variablesIn(node, "condition");
  const VariableList results = variablesIn(node, "results");
  const VariableList trips = {graph.addParameter(integer)};
  const VariableList oneMore = {&graph.member(Access::handle(*trips[0]) + 1)};

  GraphData body;
  addInput(body, integer);
  addInput(body, condition[0]->type);
  Names state = arguments;
  for (std::size_t i = 0; i < results.size(); ++i) state[i] = addInput(body, parameters[i]->type);
  const Names next = inlined(body, parameters, state, results);
  std::ranges::copy(next, state.begin());
  addOutputs(body, inlined(body, parameters, state, condition), condition);
  addOutputs(body, next, results);
  addOutputs(body, inlined(body, trips, {addInput(body, integer)}, oneMore), oneMore);

  Names inputs = {"", inlined(scope.graph, parameters, arguments, condition)[0]};
  std::ranges::copy(firstOf(arguments, results.size()), std::back_inserter(inputs));
  inputs.push_back(nameOf(scope, &graph.member(valueOf(*graph.owner(), 0))));
  return emit(scope, {"Loop", inputs, {}, {{"body", std::make_shared<const GraphData>(std::move(body))}}},
              node.outputs);
}

}  // namespace dodiff::detail::interchange
