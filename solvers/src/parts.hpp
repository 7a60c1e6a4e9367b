// What the solvers that are graph have in common.
#pragma once

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/matrix.hpp"

#include "autodiff/solver_node.hpp"
#include "ops/vectors.hpp"

namespace dodiff::detail {

extern const Solver rootSolver, linearSolver, odeSolver, odeGradientSolver;

/// Runs `body`, which calls a user's functions. If it throws, the graph is left as it was.
SDVariable withUsersFunctions(Graph& graph, const std::function<SDVariable()>& body);

/// What a user's function has returned, which must be like this variable.
SDVariable returned(const CallSite& site, In result, In like, const std::string& role);

/// x if the Bool scalar `holds`, and else an error: see unlessFailed. Where an export cannot throw, it is
/// NaN.
SDVariable solvedIf(In holds, In x, const std::string& message, const SDVariables& figures);

/// The gradients of y, weighted by `cotangent`, in the wanted ones of `local.varying()`. The others are
/// empty.
SDVariables gradientsIn(const Problem& local, const ArgSet& wanted, In y, In cotangent);

/// The largest magnitude, or 0 if there is no element.
SDVariable largestOf(In x);

/// The factors of a square matrix whose large elements are about 1, for several systems. A pivot of 0 becomes
/// a small one, so a singular matrix gives a long step, not an error.
class Factors {
 public:
  explicit Factors(In matrix);
  SDVariable solve(In b) const;

 private:
  Lu lu_;  // of a matrix with one element, only u, as a vector
};

}  // namespace dodiff::detail
