#pragma once

#include "graph/body.hpp"

namespace dodiff::detail {

/// The building of one node whose body a user's function gives. Unless finish succeeds, the graph is left as
/// it was. That function runs outside any library call, so its errors and nodes name its own lines.
class Tracer {
 public:
  /// `anchors` are the call's variables, of which there must be at least one.
  Tracer(const CallSite& site, const SDVariables& anchors);

  /// Throws if a function that the user gave is empty.
  void require(bool isGiven) const;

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
  Temporarily<const Variable*> loopKey_;
  Temporarily<int> depth_;
};

}  // namespace dodiff::detail
