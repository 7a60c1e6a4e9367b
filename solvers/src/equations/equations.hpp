#pragma once

#include "dodiff/solvers/equations.hpp"

#include "parts.hpp"

namespace dodiff::detail {

/// The places of a linear problem's functions. Its one input is b.
enum LinearFunction : std::uint8_t { Apply, ApplyTransposed, Solve, SolveTransposed };

/// The transpose of f's Jacobian at x, times v.
SDVariable transposedTimes(const Mapping& f, In x, In v);

/// implicitSolve, as a part of another call.
SDVariable solvedBy(const CallSite& site, In b, const Mapping& apply, const LinearSolver& solver);

/// Throws on settings that no solver takes, and unless x is floating.
void checkSolver(const SolverAttrs& attrs, In x, const Mapping& function);

/// Newton's iterations.
SDVariable newtonsRoot(In guess, const Mapping& residual, double tolerance, std::int64_t maxIterations);

}  // namespace dodiff::detail
