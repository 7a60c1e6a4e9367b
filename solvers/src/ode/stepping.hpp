// Adaptive steps. Whatever the user's type, all here is Float64, and time rises.
#pragma once

#include <array>

#include "parts.hpp"

namespace dodiff::detail {

/// An ODE whose state has several parts. The slopes read only the first, so the others are integrals.
struct OdeSystem {
  std::function<SDVariables(In t, In y)> slopes;
  SDVariables absoluteTolerances;  // by part
  double relativeTolerance;
  bool isStiff;
  bool isInterpolated;  // so its curves must keep to the tolerance too
  SDVariable longestStep = {};
};

/// The first part across a step: start + s (c0 + (1 - s) (c1 + s (c2 + (1 - s) c3))), for s from 0 to 1.
struct Curve {
  SDVariable at(In share) const;

  SDVariable start;
  std::array<SDVariable, 4> terms;
};

/// A step that has been tried.
struct Attempt {
  SDVariables next, nextSlopes, errors;
  Curve curve;
};

/// A step of length h. Dormand and Prince's takes the slopes at its start, which were the last step's last.
Attempt dormandPrinceStep(const OdeSystem& system, In t, In h, const SDVariables& y,
                          const SDVariables& slopes);
Attempt rosenbrockStep(const OdeSystem& system, In t, In h, const SDVariables& y, const SDVariables& slopes);
Attempt attemptStep(const OdeSystem& system, In t, In h, const SDVariables& y, const SDVariables& slopes);

/// The sum of weights[i] * stages[i][part].
SDVariable weighted(std::span<const double> weights, const std::vector<SDVariables>& stages,
                    std::size_t part);

/// How far a solve has come.
struct Cursor {
  /// As a loop's state, and back from the start of one.
  SDVariables list() const;
  static Cursor of(const SDVariables& list, std::size_t parts);

  /// False once the step has collapsed, or so many have been tried.
  SDVariable mayGoOn(const Operand& mostSteps) const;

  SDVariable t, h, count;
  SDVariables y, slopes;
};

/// At the start of a system of one part, with a first step that is likely to be short enough.
Cursor firstCursor(const OdeSystem& system, In t, In end, In y);

/// Tries one step, which does not pass `end`. If it is rejected, only the cursor's h and count change.
struct Advance {
  Advance(const OdeSystem& system, const Cursor& from, In end);

  Cursor cursor;
  Curve curve;
};

}  // namespace dodiff::detail
