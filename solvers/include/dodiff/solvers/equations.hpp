// Solving equations inside a graph, in Float32 or Float64. A solution has derivatives of every order in all
// that its equation takes from outside. They come from the implicit function theorem, not from the
// iterations. Each function that you pass is called now, on symbolic variables.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// A function whose result has the type and the shape of its argument.
using Mapping = std::function<SDVariable(const SDVariable& x)>;

/// When a solver stops. To fall short of the tolerance is an error when the graph runs.
struct SolverAttrs {
  std::optional<double> tolerance = {};
  std::optional<std::int64_t> maxIterations = {};
  Mapping preconditioner =
      {};  // for conjugateGradient: something like the inverse of `apply`, and as symmetric
};

/// The x at which residual(x) is zero, by Newton's method with a line search. It stops when a step changes
/// each element by less than the tolerance times its size: by default 1.5e-8, or 3.5e-4 in Float32, in 200
/// iterations.
SDVariable findRoot(const Argument& guess, const Mapping& residual, const SolverAttrs& attrs = {});

/// The x at which apply(x) is b, for an `apply` that is linear, symmetric and positive definite. It stops
/// when the residual's norm is the tolerance times b's: by default 1e-10, or 1e-5 in Float32, in 10 n + 100
/// iterations.
SDVariable conjugateGradient(const Argument& b, const Mapping& apply, const SolverAttrs& attrs = {});

/// A way of yours to the x at which a linear apply(x) is b. It needs no derivative of its own.
using LinearSolver = std::function<SDVariable(const SDVariable& b, const Mapping& apply)>;

/// solver(b, apply), with the derivatives of the exact solution. For those, `solver` is also given the
/// transpose of `apply`.
SDVariable implicitSolve(const Argument& b, const Mapping& apply, const LinearSolver& solver);

/// `root`, which you have found in any way, with the derivatives of a zero of `residual`. They take linear
/// systems in its Jacobian, which is factorised unless you give a solver for them.
SDVariable implicitRoot(const Argument& root, const Mapping& residual, const LinearSolver& solver = {});

}  // namespace dodiff
