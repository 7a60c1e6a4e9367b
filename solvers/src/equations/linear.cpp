// The derivatives of x = A^-1 b. Its gradient solves the transposed system, which is a node of the same kind:
//
//   db = A^-T dx      dθ = -db · ∂(A x)/∂θ

#include <cmath>

#include "dodiff/autodiff/gradients.hpp"
#include "dodiff/autodiff/primitives.hpp"

#include "equations/equations.hpp"

namespace dodiff {
namespace detail {
namespace {

SDVariables solveLinear(const Problem& problem) { return {problem.call(Solve, problem.inputs)}; }

SDVariables linearGradients(const Problem& problem, const SDVariables& results, const SDVariables& upstream,
                            const ArgSet& wanted) {
  if (problem.functions.size() != 4) fail("its arguments do not suit its attributes");
  Problem transposed = problem;
  transposed.inputs = {upstream[0]};
  std::swap(transposed.functions[Apply], transposed.functions[ApplyTransposed]);
  std::swap(transposed.functions[Solve], transposed.functions[SolveTransposed]);
  const SDVariable ofB = addSolver(linearSolver, transposed)[0];

  ArgSet captures = wanted;
  captures.remove(0);
  if (captures.empty()) return {ofB};
  const Problem local = problem.withStandIns(captures);
  SDVariables gradients = gradientsIn(local, captures, local.call(Apply, {results[0]}), -ofB);
  gradients[0] = ofB;
  return gradients;
}

}  // namespace

const Solver linearSolver = {"implicit_solve", 0, 1, solveLinear, linearGradients};

SDVariable transposedTimes(const Mapping& f, In x, In v) {
  const SDVariable at = identityOf(x);
  return vjp(f(at), at, v);
}

void checkSolver(const SolverAttrs& attrs, In x, const Mapping& function) {
  Input(x).requireType(types::floating);
  if (!function) fail("a function is empty");
  if (const double tolerance = attrs.tolerance.value_or(1); tolerance <= 0 || !std::isfinite(tolerance))
    fail("the tolerance must be finite and positive, not {}", tolerance);
  if (attrs.maxIterations.value_or(0) < 0) fail("maxIterations cannot be negative");
}

SDVariable solvedBy(const CallSite& site, In b, const Mapping& apply, const LinearSolver& solver) {
  return withUsersFunctions(graphOf(b), [&] {
    Problem problem{.inputs = {b}};
    const auto trace = [&](const Mapping& f, const std::string& role) {
      problem.trace(site, {b}, [&](const SDVariables& x) { return returned(site, f(x[0]), x[0], role); });
    };
    const auto traced = [&](LinearFunction function) -> Mapping {
      return [&, function](In x) {
        return build(site, graphOf(b),
                     [&] { return problem.call(function, {returned(site, x, b, "the argument")}); });
      };
    };
    trace(apply, "the product");
    trace(
        [&](In v) {
          return build(site, graphOf(b), [&] { return transposedTimes(traced(Apply), zerosLike(v), v); });
        },
        "the product");
    for (const LinearFunction function : {Apply, ApplyTransposed})
      trace([&](In side) { return solver(side, traced(function)); }, "the solution");
    return build(site, graphOf(b), [&] { return addSolver(linearSolver, problem)[0]; });
  });
}

}  // namespace detail

SDVariable implicitSolve(const Argument& b, const Mapping& apply, const LinearSolver& solver) {
  const detail::CallSite site{"implicitSolve", b.location()};
  located(site, [&] { detail::checkSolver({}, b, solver ? apply : Mapping()); });
  return solvedBy(site, b, apply, solver);
}

}  // namespace dodiff
