// Branches and loops. Each function that you pass is called once, now, on symbolic variables, and what it
// builds is kept as a region of the graph, whose size so does not depend on the number of iterations.
// It may use any variable from outside, and those get gradients. What it makes is of no use outside.
// These nest freely, and have gradients of any order.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <source_location>

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// The results of one of two branches, chosen by a Bool scalar. The other does not run. Both return the
/// same number of variables, in the same types and shapes.
SDVariables cond(const Argument& predicate, const std::function<SDVariables()>& ifTrue,
                 const std::function<SDVariables()>& ifFalse);

/// The same for branches of one result.
template <class IfTrue, class IfFalse>
  requires std::same_as<std::decay_t<std::invoke_result_t<const IfTrue&>>, SDVariable>
SDVariable cond(const Argument& predicate, const IfTrue& ifTrue, const IfFalse& ifFalse) {
  return cond(
             predicate, [&] { return SDVariables{ifTrue()}; }, [&] { return SDVariables{ifFalse()}; })
      .front();
}

/// What a step of a scan returns, and the scan too: then the last carry, and each output stacked along a
/// new first axis.
struct Scanned {
  SDVariables carry;
  SDVariables outputs = {};
};

/// How scan goes through its sequences.
struct ScanAttrs {
  std::int64_t length = -1;  // the number of steps; needed only if there is no sequence
  bool reverse = false;      // from the last element to the first; outputs stay in the sequences' order

  /// The gradient stores the carry of one step in so many, and computes the others again. The square root of
  /// the number of steps takes the least memory.
  std::int64_t checkpointEvery = 1;
};

/// Runs `step(carry, elements)` along the first axis of the sequences. The carry keeps its types and shapes.
Scanned scan(const SDVariables& initial, const SDVariables& sequences,
             const std::function<Scanned(const SDVariables& carry, const SDVariables& elements)>& step,
             const ScanAttrs& attrs = {}, std::source_location location = std::source_location::current());

/// The same for a carry that may also start from arrays and plain numbers. A number is a scalar: `0` is
/// Int64, `false` is Bool, and `0.0` has the type of the first floating or complex variable that is given, or
/// else is Float64.
Scanned scan(std::initializer_list<Operand> initial, const SDVariables& sequences,
             const std::function<Scanned(const SDVariables& carry, const SDVariables& elements)>& step,
             const ScanAttrs& attrs = {}, std::source_location location = std::source_location::current());

/// The same where no variable is given, and so the graph must be.
Scanned scan(SameDiff& sd, std::initializer_list<Operand> initial,
             const std::function<Scanned(const SDVariables& carry, const SDVariables& elements)>& step,
             const ScanAttrs& attrs, std::source_location location = std::source_location::current());

/// The bound on a whileLoop.
struct WhileAttrs {
  /// Needed for reverse mode, whose workspace it sizes. Reaching it with the condition still true is an
  /// error.
  std::optional<std::int64_t> maxIterations = {};
};

/// Replaces the state with `body(state)` for as long as `condition(state)`, a Bool scalar, is true.
/// The state keeps its types and shapes.
SDVariables whileLoop(const SDVariables& initial,
                      const std::function<SDVariable(const SDVariables& state)>& condition,
                      const std::function<SDVariables(const SDVariables& state)>& body,
                      const WhileAttrs& attrs = {},
                      std::source_location location = std::source_location::current());

/// The same for a state that starts as scan's carry may.
SDVariables whileLoop(std::initializer_list<Operand> initial,
                      const std::function<SDVariable(const SDVariables& state)>& condition,
                      const std::function<SDVariables(const SDVariables& state)>& body,
                      const WhileAttrs& attrs = {},
                      std::source_location location = std::source_location::current());
SDVariables whileLoop(SameDiff& sd, std::initializer_list<Operand> initial,
                      const std::function<SDVariable(const SDVariables& state)>& condition,
                      const std::function<SDVariables(const SDVariables& state)>& body,
                      const WhileAttrs& attrs = {},
                      std::source_location location = std::source_location::current());

}  // namespace dodiff
