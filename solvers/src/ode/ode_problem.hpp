// The two problems of an ODE. Their one function is the slope, of t and y.
//
//   node           hints                                 inputs                      results
//   ode            absolute tolerance                    initial, times              states, number of steps
//   ode_gradient   the same, states, number of steps     the same, states' gradient  gradients
//
// The gradients are those of the initial state, and of the captures in setting "wanted".
#pragma once

#include "ode/stepping.hpp"

namespace dodiff::detail {

inline constexpr std::int64_t mostOdeSteps = 1'000'000'000'000;

/// Either problem as a system whose time rises. It refers to the problem, and its system to it.
struct OrientedOde {
  explicit OrientedOde(const Problem& problem);
  OrientedOde(const OrientedOde&) = delete;
  OrientedOde& operator=(const OrientedOde&) = delete;
  ~OrientedOde() = default;

  /// The slope on other captures, in the user's type.
  SDVariable slopeWith(const Problem& local, In t, In y) const;

  /// x, if `reached` is `target`. Else an error that gives that time, and blames `count` if it has come to
  /// `most`.
  SDVariable reaching(In target, In reached, In count, const Operand& most, In x,
                      std::string_view whose) const;

  DataType type;
  std::int64_t maxSteps;
  SDVariable direction, times, end;
  OdeSystem system;
  Cursor start;
};

/// The places of the wanted captures.
std::vector<std::size_t> wantedCaptures(const Problem& gradient);

/// The results of an ode, and of an ode_gradient.
SDVariables solveForward(const Problem& problem);
SDVariables solveAdjoint(const Problem& problem);

}  // namespace dodiff::detail
