// The node that holds a solver. Its body is the solver's loops, which are never differentiated. Beside that
// it keeps the functions that state the problem, and its derivatives are other problems made from those.
#pragma once

#include <functional>

#include "dodiff/autodiff/control_flow.hpp"

#include "autodiff/built_in_op.hpp"

namespace dodiff::detail {

/// What a solver is given.
struct Problem {
  struct Function {
    SDVariables likes;  // of its arguments
    std::function<SDVariable(const SDVariables& arguments, const SDVariables& captures)> apply;
  };

  /// Adds the nodes of one of the functions, on these arguments and on the captures.
  SDVariable call(std::size_t function, const SDVariables& arguments) const;

  /// Calls a user's function once, and adds it to the functions. What it takes from outside joins the
  /// captures.
  void trace(const CallSite& site, const SDVariables& likes,
             const std::function<SDVariable(const SDVariables&)>& f);

  /// The inputs and then the captures, which is how the rules number them.
  SDVariables varying() const;

  /// The same problem with a new variable for each of those that is chosen. A derivative in the new ones is a
  /// partial one, even if the old ones depend on each other.
  Problem withStandIns(const ArgSet& chosen) const;

  SDVariables hints = {};  // such as a guess: the solution has no derivative in them
  SDVariables inputs = {};
  SDVariables captures = {};  // the solution has derivatives in those of the first function
  std::vector<Function> functions = {};
  Attributes settings = {};
};

/// A kind of problem. An empty handle stands for a gradient or a tangent of zeros.
struct Solver {
  std::string_view name;
  std::size_t hints, inputs;
  SDVariables (*solve)(const Problem& problem);
  SDVariables (*gradients)(const Problem& problem, const SDVariables& results, const SDVariables& upstream,
                           const ArgSet& wanted);

  /// By default, forward mode transposes the gradient.
  SDVariables (*tangents)(const Problem& problem, const SDVariables& given) = nullptr;
};

/// Adds the node, and returns its results.
SDVariables addSolver(const Solver& solver, const Problem& problem);

void registerSolver(OpRegistry& registry, const Solver& solver);

/// A scan of `attrs.length` steps, of which only the first `trips` run. The rows of the others take no
/// memory, if only another such scan reads them.
Scanned scanSome(const SDVariable& trips, const SDVariables& initial, const SDVariables& sequences,
                 const std::function<Scanned(const SDVariables& carry, const SDVariables& elements)>& step,
                 const ScanAttrs& attrs);

}  // namespace dodiff::detail
