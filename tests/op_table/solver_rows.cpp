#include "op_table/table.hpp"

namespace dodiff::test {
namespace {

using In = const SDVariables&;
using X = const SDVariable&;

SDVariable coupledRoot(In x) {
  return findRoot(zerosLike(x[0]), [&](X y) { return 3 * y + tanh(sum(y) * tanh(x[1])) / 2 - x[0]; });
}

SDVariable shiftedSystem(In x) {
  const double tolerance = x[0].dataType() == DataType::Float32 ? 1e-7 : 1e-15;
  return conjugateGradient(x[0], [&](X y) { return (2 + square(x[1])) * y + sum(y); }, {tolerance});
}

/// Its solution is of the fourth degree in time, so that it takes few steps, and those are exact.
SDVariable falling(In x) {
  const SDVariable times = x[0].sameDiff().constant(doubles({0, 0.5, 1}).castTo(x[0].dataType()));
  const auto slope = [&](X t, X y) { return stackAlong({y[1] * x[1], broadcastTo(t * sin(x[1]), y[0])}); };
  return solveOde(stackAlong({x[0], square(x[0])}), times, slope, {1e-2, 1e-2, false, 50, infinity});
}

SDVariable succeeding(In x) {
  const SDVariable holds = reduceAll(x[0] == x[0]);
  return registered("require_success",
                    {{"message", "it is {}"}})({x[0], holds, cast(x[1], DataType::Float64)});
}

}  // namespace

std::vector<Row> solverRows() {
  const std::vector<Samples> pairs = {{{{}}, {{}}}, {{{0}}, {{}}}, {{{3}}, {{}}}};
  return {
      {"implicit_root", floating, coupledRoot, pairs},
      {"implicit_solve", floating, shiftedSystem, pairs},
      {"ode", floating, falling, {pairs[0], pairs[2]}},
      {"ode_gradient", floating, [](In x) { return grad(square(falling(x)), x[1]); }, {pairs[0]}},
      {"require_success", floating, succeeding, pairs},
  };
}

}  // namespace dodiff::test
