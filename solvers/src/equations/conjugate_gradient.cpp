// The preconditioned method of conjugate gradients (Hestenes and Stiefel, 1952).

#include <cmath>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "equations/equations.hpp"
#include "linalg/array/epsilon.hpp"

namespace dodiff {

using namespace detail;

namespace {

SDVariable lengthOf(In x) { return sqrt(sum(square(x))); }

SDVariable conjugateIterations(In given, const Mapping& apply, const Mapping& precondition,
                               const SolverAttrs& attrs) {
  const double epsilon = epsilonOf(given.dataType());
  const double tolerance = attrs.tolerance.value_or(given.dataType() == DataType::Float32 ? 1e-5 : 1e-10);
  const SDVariable none = scalarIn(graphOf(given), DataType::Int64, 0);
  const SDVariable limit =
      attrs.maxIterations ? none + *attrs.maxIterations : 10 * sizeAt(flattened(given), 0) + 100;
  const SDVariable scale = largestOf(given);  // so that no square overflows
  const SDVariable b = given / where(scale == 0, 1, scale);
  const SDVariable enough = tolerance * lengthOf(b);

  // `gain` is the largest curvature that a direction has met.
  enum : std::uint8_t { X, Residual, Direction, Product, Gain, Count };
  const auto goesOn = [&](const SDVariables& s) {
    return logicalAnd(lengthOf(s[Residual]) > enough, s[Count] < limit);
  };
  const auto iterate = [&](const SDVariables& s) {
    const SDVariable z = precondition(s[Residual]);
    const SDVariable product = sum(s[Residual] * z);
    const SDVariable direction = z + product / s[Product] * s[Direction];
    const SDVariable image = apply(direction);
    const SDVariable bend = sum(direction * image);
    const SDVariable distance = product / bend;
    return SDVariables{s[X] + distance * direction,
                       s[Residual] - distance * image,
                       direction,
                       product,
                       maximum(s[Gain], abs(bend) / sum(square(direction))),
                       s[Count] + 1};
  };
  const SDVariables last = whileLoop({zerosLike(b), b, zerosLike(b), 1.0, 0.0, none}, goesOn, iterate);

  // The recurrence drifts from the true residual by rounding, and by much more if `apply` is not linear.
  const SDVariable x = last[X] * scale;
  const SDVariable residual = lengthOf((given - apply(x)) / where(scale == 0, 1, scale));
  const SDVariable drift =
      10 * epsilon * sqrt(cast(last[Count] + 10, b.dataType())) * last[Gain] * norm2(last[X]);
  const SDVariable rounding =
      minimum(drift, std::pow(epsilon, 0.25) * lengthOf(b));  // a singular system has no bound on x
  return solvedIf(
      logicalAnd(lengthOf(last[Residual]) <= enough, residual <= 2 * enough + rounding), x,
      "it has not converged: after {} iterations, the residual is {} times b; check that apply is linear, "
      "symmetric and positive definite, or give a preconditioner or more iterations",
      {last[Count], residual / lengthOf(b)});
}

}  // namespace

SDVariable conjugateGradient(const Argument& b, const Mapping& apply, const SolverAttrs& attrs) {
  const CallSite site{"conjugateGradient", b.location()};
  located(site, [&] { checkSolver(attrs, b, apply); });
  return withUsersFunctions(graphOf(b), [&] {
    Problem helper;
    helper.trace(site, {b}, [&](const SDVariables& r) {
      return attrs.preconditioner
                 ? returned(site, attrs.preconditioner(r[0]), r[0], "the preconditioned residual")
                 : r[0];
    });
    return solvedBy(site, b, apply, [&](In side, const Mapping& product) {
      const auto precondition = [&](In r) { return helper.call(0, {r}); };
      return build(site, graphOf(b), [&] { return conjugateIterations(side, product, precondition, attrs); });
    });
  });
}

}  // namespace dodiff
