#include "parts.hpp"

#include <cmath>
#include <limits>

#include "dodiff/autodiff/gradients.hpp"
#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/required.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/array/epsilon.hpp"
#include "solvers/registry.hpp"

namespace dodiff::detail {

void registerSolvers(OpRegistry& registry) {
  for (const Solver* solver : {&rootSolver, &linearSolver, &odeSolver, &odeGradientSolver})
    registerSolver(registry, *solver);
}

SDVariable withUsersFunctions(Graph& graph, const std::function<SDVariable()>& body) {
  Transaction transaction(graph);
  SDVariable result = body();
  transaction.commit();
  return result;
}

SDVariable returned(const CallSite& site, In result, In like, const std::string& role) {
  return build(site, graphOf(like), [&] {
    const Input given(Access::handle(graphOf(like).member(result)), role);
    if (given.dataType != like.dataType() || !mayEqual(given.shape, like.shape()))
      fail("{} is {} {}, but must be {} {}", given, given.dataType, given.shape, like.dataType(),
           like.shape());
    return requireShapeOf(result, like, role);
  });
}

SDVariable solvedIf(In holds, In x, const std::string& message, const SDVariables& figures) {
  SDVariables numbers;
  for (In figure : figures) numbers.push_back(inType(figure, DataType::Float64));
  return unlessFailed(where(holds, x, std::numeric_limits<double>::quiet_NaN()), holds, stackAlong(numbers),
                      message);
}

SDVariables gradientsIn(const Problem& local, const ArgSet& wanted, In y, In cotangent) {
  SDVariables all = local.varying();
  SDVariables xs;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (wanted.has(i)) xs.push_back(all[i]);
  }
  const SDVariables slopes = xs.empty() ? xs : vjp(y, xs, cotangent);
  for (std::size_t i = 0, next = 0; i < all.size(); ++i)
    all[i] = wanted.has(i) ? slopes[next++] : SDVariable();
  return all;
}

SDVariable largestOf(In x) { return maximum(max(abs(x)), 0); }

Factors::Factors(In matrix) {
  const double small = std::sqrt(epsilonOf(matrix.dataType()));
  if (matrix.shape().elementCount() == 1) {
    lu_.u = flattened(where(matrix == 0, small, matrix));
    return;
  }
  lu_ = lu(matrix);
  lu_.u = where(lu_.u == 0, small * identityLike(matrix), lu_.u);
}

SDVariable Factors::solve(In b) const {
  if (lu_.l.empty()) return b / lu_.u;
  return triangularSolve(lu_.u, triangularSolve(lu_.l, b[lu_.rows], {.unitDiagonal = true}),
                         {.lower = false});
}

}  // namespace dodiff::detail
