// The regions that nodes hold: finding what they take from outside, and building them from users' functions.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "autodiff/built_in_op.hpp"
#include "autodiff/region.hpp"

namespace dodiff::detail {

/// A node's argument, and the variable that stands for it in the node's body. For a variable that the body
/// takes from outside, the two start out the same.
struct Passed {
  const Variable* parameter;
  SDVariable argument;
};
using PassedList = std::vector<Passed>;

VariableList parametersOf(const PassedList& passed);
SDVariables argumentsOf(const PassedList& passed);
SDVariables handlesOf(const VariableList& variables);

/// Joins lists.
template <class List, class... More>
List joined(List first, const More&... more) {
  (first.insert(first.end(), more.begin(), more.end()), ...);
  return first;
}

/// The parameters that the results lead back to; by default, those whose values they need.
VariableSet parametersRead(const Region& region, const EdgeFilter& follows = readsValue);

/// What the results need beside the region's parameters and its own constants: the other leaves, and the
/// variables that were made before the graph had `firstInside` of them.
PassedList capturedBy(const Region& region, std::size_t firstInside = 0);

/// A list of variables as an attribute, and back. `anchor` is any variable of their graph.
Attribute variablesAttribute(const VariableList& variables);
VariableList variablesAttribute(const Attributes& attributes, const std::string& name,
                                const SDVariable& anchor);

/// Throws unless the predicate is a Bool scalar.
void checkPredicate(const Input& predicate);

/// Throws unless a loop's body returns a state like the one that it takes.
void checkCarried(const VariableList& returned, std::span<const TensorType> returnedTypes,
                  std::span<const TensorType> taken);

/// The building of one node whose body a user's function gives. Unless finish succeeds, the graph is left as
/// it was. That function runs outside any library call, so its errors and nodes name its own lines.
class Tracer {
 public:
  /// `anchors` are the call's variables, of which there must be at least one.
  Tracer(const CallSite& site, const SDVariables& anchors);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  /// Between these, random ops draw by a key of this loop's own. If the `results` use it, it joins the
  /// loop's state, so that a gradient which computes a step again gets that step's draws.
  void openLoop();
  void closeLoop(const VariableList& results, PassedList& state, VariableList& next);

  /// A new parameter for each argument: for all of it, or for one element along its first axis.
  PassedList pass(const SDVariables& arguments, bool byElement = false);

  /// Returns `addNode()`, which runs as part of the user's call.
  template <class AddNode>
  auto finish(const AddNode& addNode) {
    auto result = build(site_, graph_, addNode);
    transaction_.commit();
    return result;
  }

  VariableList members(const SDVariables& handles) const { return membersOf(graph_, handles); }
  PassedList captured(const VariableList& results, const VariableList& parameters) const;

  /// The same, but floating arithmetic that depends on no parameter is left outside, to be done once.
  PassedList capturedWithInvariants(const VariableList& results, const VariableList& parameters) const;

 private:
  CallSite site_;
  Graph& graph_;
  Transaction transaction_;
  std::size_t firstInside_;
  const Variable* outerKey_;
};

}  // namespace dodiff::detail
