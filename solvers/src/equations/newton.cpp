// Newton's method, damped by backtracking. Each equation is divided by its largest slope, so its units do not
// matter.
//
// A short step alone proves nothing: it is also short beside a pole, or if the unknown has a large offset. So
// a root takes a short step that cuts the residual sharply, or else a stall that is shown to be rounding.

#include <cmath>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/derivatives/jacobian.hpp"
#include "dodiff/ops/reduce.hpp"

#include "equations/equations.hpp"
#include "linalg/array/epsilon.hpp"

namespace dodiff::detail {
namespace {

/// A point along Newton's step, with its residual and that one's size.
struct Backtracked {
  SDVariable x, residual, merit;
};

/// Halves the step until its point is lower by enough. Else it is the last one tried.
Backtracked backtracked(const Backtracked& from, In step, In mostTries, const Mapping& f,
                        const Mapping& meritOf) {
  enum : std::uint8_t { X, Residual, Merit, Share, Tries };
  const auto goesOn = [&](const SDVariables& s) {
    const SDVariable isLower = s[Merit] < (1 - 1e-4 * s[Share]) * from.merit;
    const SDVariable hasRoom = logicalAnd(s[Tries] < mostTries, reduceAny(s[X] != from.x));
    return logicalOr(s[Tries] == 0, logicalAnd(logicalNot(isLower), hasRoom));
  };
  const auto retry = [&](const SDVariables& s) {
    const SDVariable share = s[Share] / 2;
    const SDVariable x = from.x + share * step;
    const SDVariable residual = f(x);
    return SDVariables{x, residual, meritOf(residual), share, s[Tries] + 1};
  };
  const SDVariables last = whileLoop({from.x, from.residual, from.merit, 2.0, 0}, goesOn, retry);
  return {last[X], last[Residual], last[Merit]};
}

}  // namespace

SDVariable newtonsRoot(In guess, const Mapping& residual, double tolerance, std::int64_t maxIterations) {
  const double epsilon = epsilonOf(guess.dataType());
  const auto f = [&](In x) { return flattened(residual(reshapeLike(x, guess))); };
  const auto isZero = [](In x) { return reduceAll(x == 0); };
  const SDVariable start = flattened(guess);

  // `Step` and `Slack` are for the probe below, and are zeros unless it has stalled on a short step.
  enum : std::uint8_t { X, Residual, Step, Slack, Count, IsSolved, IsStalled };
  const auto goesOn = [&](const SDVariables& s) {
    return logicalAnd(logicalNot(logicalOr(s[IsSolved], s[IsStalled])), s[Count] < maxIterations);
  };
  const auto iterate = [&](const SDVariables& s) {
    const SDVariable at = identityOf(s[X]);
    const SDVariable slopes = jacobian(f(at), at);
    const SDVariable largest = max(abs(slopes), 1);
    const SDVariable units = where(largest == 0, 1, largest);
    const SDVariable step = -Factors(slopes / expandDims(units, 1)).solve(s[Residual] / units);
    const SDVariable rounding = epsilon * matmul(abs(slopes), abs(s[X]));
    const auto meritOf = [&](In values) { return norm2(maximum(abs(values) - rounding / 2, 0) / units); };

    // An element whose root is 0 has no size of its own.
    const SDVariable excess = abs(step) - tolerance * abs(s[X]);
    const SDVariable isShort = reduceAll(excess <= 0);
    const SDVariable isNear = reduceAll(excess <= std::pow(epsilon, 0.75) * maximum(largestOf(s[X]), 1));
    const SDVariable vanishes = reduceAll(abs(step) <= epsilon * (abs(s[X]) + epsilon * abs(start)));
    const SDVariable mostTries =
        where(reduceAll(isFinite(step)), where(isNear, scalarLike(s[Count], 16), 120), 1);
    const Backtracked here{s[X], s[Residual], meritOf(s[Residual])};
    const Backtracked next = backtracked(here, step, mostTries, f, meritOf);

    const SDVariable moves = next.merit < here.merit;
    const SDVariable isSolved =
        logicalOr(logicalAnd(isShort, next.merit <= 1e-4 * here.merit),
                  logicalAnd(vanishes, next.merit <= 0.4 * here.merit));  // a multiple root
    const SDVariable probes = logicalAnd(isNear, logicalNot(moves));
    const SDVariable slack = abs(s[Residual]) / 2 + 2 * rounding + matmul(abs(slopes), abs(step)) / 10;
    return SDVariables{where(moves, next.x, here.x),
                       where(moves, next.residual, here.residual),
                       where(probes, step, 0),
                       where(probes, slack, 0),
                       s[Count] + 1,
                       logicalAnd(moves, logicalOr(isSolved, isZero(next.residual))),
                       logicalNot(moves)};
  };
  const SDVariable first = f(start);
  const SDVariables last =
      whileLoop({start, first, zerosLike(start), zerosLike(start), 0, isZero(first), false}, goesOn, iterate);

  // If the residual follows its slope over many times the step, then only rounding can have kept that step
  // from helping.
  const double times = std::pow(epsilon, -0.25);
  const SDVariable miss = f(last[X] + times * last[Step]) - (1 - times) * last[Residual];
  const SDVariable isRounding = logicalAnd(last[IsStalled], reduceAll(abs(miss) / times <= last[Slack]));
  return solvedIf(
      logicalOr(last[IsSolved], isRounding), reshapeLike(last[X], guess),
      "it has not converged: after {} iterations, the largest residual is {}; check that there is a root, "
      "or give another guess or more iterations",
      {last[Count], largestOf(last[Residual])});
}

}  // namespace dodiff::detail
