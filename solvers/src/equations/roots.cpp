// The derivatives of an x at which F(x, θ) is 0, by the implicit function theorem. With J = ∂F/∂x:
//
//   dθ = -(J^-T dx) · ∂F/∂θ
//
// That reads x itself, so a higher derivative comes back through this rule.

#include <cmath>

#include "dodiff/autodiff/gradients.hpp"
#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/derivatives/jacobian.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/rule_ops.hpp"
#include "equations/equations.hpp"
#include "linalg/array/epsilon.hpp"

namespace dodiff {
namespace detail {
namespace {

/// The places of a root's functions. The last two, of b and x, are there if the user gave a linear solver.
enum RootFunction : std::uint8_t { Residual, SolveJacobian, SolveTransposedJacobian };

Mapping residualOf(const Problem& problem) {
  return [&problem](In x) { return problem.call(Residual, {x}); };
}

SDVariable jacobianTimes(const Mapping& f, In x, In v) {
  const SDVariable at = identityOf(x);
  return jvp(f(at), at, v);
}

SDVariables solveRoot(const Problem& problem) {
  if (!problem.settings.contains("tolerance")) return {identityOf(problem.hints[0])};
  return {newtonsRoot(problem.hints[0], residualOf(problem), attribute<double>(problem.settings, "tolerance"),
                      attribute<std::int64_t>(problem.settings, "maxIterations"))};
}

SDVariable overDenseJacobian(const Problem& problem, In x, In gradient) {
  const SDVariable at = identityOf(flattened(x));
  const SDVariable values = flattened(problem.call(Residual, {reshapeLike(at, x)}));
  if (x.shape().elementCount() == 1) return chainOver(gradient, reshapeLike(grad(values, at), x));
  return reshapeLike(solve(transpose(jacobian(values, at)), flattened(gradient)), x);
}

/// A linear problem, whose last capture is x.
SDVariable overJacobianBySolver(const Problem& problem, In x, In gradient) {
  const auto atRoot = [&](const std::function<SDVariable(const Problem& local, In root, In v)>& f) {
    return Problem::Function{{x}, [=](const SDVariables& v, const SDVariables& captures) {
                               Problem local = problem;
                               local.captures = captures;
                               return f(local, captures.back(), v[0]);
                             }};
  };
  Problem linear{.inputs = {gradient}, .captures = problem.captures};
  linear.captures.push_back(x);
  linear.functions = {
      atRoot([](const Problem& local, In root, In v) { return transposedTimes(residualOf(local), root, v); }),
      atRoot([](const Problem& local, In root, In v) { return jacobianTimes(residualOf(local), root, v); }),
      atRoot(
          [](const Problem& local, In root, In b) { return local.call(SolveTransposedJacobian, {b, root}); }),
      atRoot([](const Problem& local, In root, In b) { return local.call(SolveJacobian, {b, root}); })};
  return addSolver(linearSolver, linear)[0];
}

SDVariables rootGradients(const Problem& problem, const SDVariables& results, const SDVariables& upstream,
                          const ArgSet& wanted) {
  const auto overJacobian = problem.functions.size() == 1 ? overDenseJacobian : overJacobianBySolver;
  const SDVariable weights = -overJacobian(problem, results[0], upstream[0]);
  const Problem local = problem.withStandIns(wanted);
  return gradientsIn(local, wanted, local.call(Residual, {results[0]}), weights);
}

SDVariable addRoot(const CallSite& site, In start, const Mapping& residual, const LinearSolver& solver,
                   const Attributes& settings) {
  Graph& graph = graphOf(start);
  return withUsersFunctions(graph, [&] {
    Problem problem{.hints = {start}, .settings = settings};
    problem.trace(site, {start},
                  [&](const SDVariables& x) { return returned(site, residual(x[0]), x[0], "the residual"); });
    for (const auto times : {jacobianTimes, transposedTimes}) {
      if (!solver) break;
      problem.trace(site, {start, start}, [&](const SDVariables& given) {
        const auto apply = [&](In v) {
          return build(site, graph, [&] { return times(residualOf(problem), given[1], v); });
        };
        return returned(site, solver(given[0], apply), given[0], "the solution");
      });
    }
    return build(site, graph, [&] { return addSolver(rootSolver, problem)[0]; });
  });
}

}  // namespace

const Solver rootSolver = {"implicit_root", 1, 0, solveRoot, rootGradients};

}  // namespace detail

using namespace detail;

SDVariable findRoot(const Argument& guess, const Mapping& residual, const SolverAttrs& attrs) {
  const CallSite site{"findRoot", guess.location()};
  located(site, [&] {
    checkSolver(attrs, guess, residual);
    if (attrs.preconditioner) fail("it factorises the Jacobian, so it takes no preconditioner");
  });
  return addRoot(site, guess, residual, {},
                 {{"tolerance", attrs.tolerance.value_or(std::sqrt(epsilonOf(guess.dataType())))},
                  {"maxIterations", attrs.maxIterations.value_or(200)}});
}

SDVariable implicitRoot(const Argument& root, const Mapping& residual, const LinearSolver& solver) {
  const CallSite site{"implicitRoot", root.location()};
  located(site, [&] { checkSolver({}, root, residual); });
  return addRoot(site, root, residual, solver, {});
}

}  // namespace dodiff
