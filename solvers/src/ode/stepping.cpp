#include "ode/stepping.hpp"

#include <limits>

#include "dodiff/ops/reduce.hpp"

namespace dodiff::detail {
namespace {

using Doubles = std::numeric_limits<double>;

/// The largest error as a share of its tolerance; NaN if the step has left the finite numbers.
SDVariable excessOf(const OdeSystem& system, const SDVariables& y, const Attempt& attempt) {
  SDVariable largest = scalarLike(y[0], 0);
  for (std::size_t i = 0; i < y.size(); ++i) {
    const SDVariable size = maximum(abs(y[i]), abs(attempt.next[i]));
    const SDVariable share =
        abs(attempt.errors[i]) / (system.absoluteTolerances[i] + system.relativeTolerance * size);
    largest = maximum(largest, max(where(size < Doubles::infinity(), share, Doubles::quiet_NaN())));
  }
  return largest;
}

}  // namespace

SDVariable Curve::at(In share) const {
  const SDVariable rest = 1 - share;
  return start + share * (terms[0] + rest * (terms[1] + share * (terms[2] + rest * terms[3])));
}

Attempt attemptStep(const OdeSystem& system, In t, In h, const SDVariables& y, const SDVariables& slopes) {
  return (system.isStiff ? rosenbrockStep : dormandPrinceStep)(system, t, h, y, slopes);
}

SDVariable weighted(std::span<const double> weights, const std::vector<SDVariables>& stages,
                    std::size_t part) {
  SDVariable total;
  for (std::size_t i = 0; i < stages.size() && i < weights.size(); ++i) {
    if (weights[i] == 0) continue;
    total = total.empty() ? weights[i] * stages[i][part] : total + weights[i] * stages[i][part];
  }
  return total;
}

SDVariables Cursor::list() const {
  SDVariables all = {t, h, count};
  all.insert(all.end(), y.begin(), y.end());
  all.insert(all.end(), slopes.begin(), slopes.end());
  return all;
}

Cursor Cursor::of(const SDVariables& list, std::size_t parts) {
  const auto first = list.begin() + 3;
  const auto width = static_cast<std::ptrdiff_t>(parts);
  return {list[0], list[1], list[2], {first, first + width}, {first + width, first + 2 * width}};
}

SDVariable Cursor::mayGoOn(const Operand& mostSteps) const {
  return logicalAnd(count < mostSteps, h > 4 * Doubles::epsilon() * abs(t) + Doubles::min());
}

Cursor firstCursor(const OdeSystem& system, In t, In end, In y) {
  const SDVariables slopes = system.slopes(t, y);
  const SDVariable tolerance = system.absoluteTolerances[0] + system.relativeTolerance * abs(y);
  const SDVariable timeScale = largestOf(y / tolerance) / largestOf(slopes[0] / tolerance);
  const SDVariable span = end - t;
  const SDVariable h =
      where(logicalAnd(timeScale > 0, isFinite(timeScale)), 0.01 * minimum(timeScale, span), 1e-6 * span);
  return {t,
          maximum(h, 100 * Doubles::epsilon() * abs(t)),
          scalarIn(graphOf(t), DataType::Int64, 0),
          {y},
          slopes};
}

Advance::Advance(const OdeSystem& system, const Cursor& from, In end) : cursor(from) {
  const SDVariable length = system.longestStep.empty() ? from.h : minimum(from.h, system.longestStep);
  const SDVariable isLast = 1.01 * length >= end - from.t;
  const SDVariable t = where(isLast, end, from.t + length);
  const SDVariable h = t - from.t;
  const Attempt attempt = attemptStep(system, from.t, h, from.y, from.slopes);
  const SDVariable excess = excessOf(system, from.y, attempt);
  const SDVariable isAccepted = excess <= 1;
  const SDVariable factor = 0.9 * pow(excess, system.isStiff ? -1.0 / 4 : -1.0 / 5);
  const SDVariable proposed = h * where(factor > 0.2, minimum(factor, system.isStiff ? 6 : 10), 0.2);
  // A step that was cut short says nothing against the longer one.
  cursor.h = where(logicalAnd(isAccepted, isLast), maximum(from.h, proposed), proposed);
  cursor.t = where(isAccepted, t, from.t);
  cursor.count = from.count + 1;
  for (std::size_t i = 0; i < from.y.size(); ++i) {
    cursor.y[i] = where(isAccepted, attempt.next[i], from.y[i]);
    cursor.slopes[i] = where(isAccepted, attempt.nextSlopes[i], from.slopes[i]);
  }
  curve = attempt.curve;
}

}  // namespace dodiff::detail
