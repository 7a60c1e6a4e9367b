// The frame of every public function that adds to a graph.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string_view>
#include <tuple>

#include "dodiff/autodiff/argument.hpp"

#include "autodiff/graph.hpp"

namespace dodiff::detail {

using In = const SDVariable&;

/// Runs `body`, which adds to `graph`. If it throws, the graph is left as it was and the error names the
/// call. Of nested calls, the outermost is the user's, and is the one that errors and nodes name.
template <class Body>
auto build(const CallSite& site, Graph& graph, const Body& body) {
  return located(site, [&] {
    Transaction transaction(graph, site);
    auto result = body();
    transaction.commit();
    return result;
  });
}

/// The same for a call of `function` with `anchor` among its arguments.
template <class Body>
auto build(std::string_view function, const Argument& anchor, const Body& body) {
  const CallSite site{function, anchor.location()};
  return build(site, *located(site, [&] { return &graphOf(anchor); }), body);
}

/// The graph of the first that is not an array. Throws if all are.
Graph& graphAmong(std::span<const Companion> given);

/// The same for a call whose arguments may be arrays. `body` takes a variable for each.
template <std::size_t Count, class Body>
auto buildOn(std::string_view function, const std::array<Companion, Count>& given, const Body& body) {
  const CallSite site{function, given[0].variable().location()};
  Graph& graph = *located(site, [&] { return &graphAmong(given); });
  return build(site, graph, [&] {
    std::array<SDVariable, Count> variables;
    for (std::size_t i = 0; i < Count; ++i) {
      const std::optional<NDArray>& array = given[i].array();
      variables[i] = array ? graph.addConstant(array->dup()) : SDVariable(given[i].variable());
    }
    return std::apply(body, variables);
  });
}

[[noreturn]] void failOnArraysAlone();

/// Adds an op to the graph of its first argument, and returns its first output.
SDVariable addNode(std::unique_ptr<DifferentialFunction> op);

/// What doDiff was given for an output. Throws if its caller gave too few.
const SDVariable& gradientAt(const SDVariables& gradients, std::size_t output);

/// A constant of rank 0 that remembers its plain number.
SDVariable scalarIn(Graph& graph, DataType type, const Scalar& number);

/// The same, with the type and graph of `beside`.
SDVariable scalarLike(const SDVariable& beside, const Scalar& number);

}  // namespace dodiff::detail
