// Linear least squares, by the QR factors of a tall matrix, or of the adjoint of a wide one.

#include <limits>

#include "dodiff/autodiff/control_flow.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/matrix.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/build.hpp"
#include "autodiff/required.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/array/epsilon.hpp"
#include "matrix/matrix_rules.hpp"
#include "ops/symbolic/moves.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// The factors of `tall`, unless its columns are dependent to the precision of their type. That is judged by
/// the inverse of r, with each column scaled to length 1, so that units do not matter. The error names `a`.
Qr independentFactors(In tall, In a) {
  const auto [q, r] = qr(tall);
  const DataType real = realTypeOf(r.dataType());
  const SDVariable rounding = epsilonOf(real) * (4 + sqrt(sizeAt(tall, -2, real)) / 4);
  const SDVariable lengths = norm2(stopGradient(r), -2, {.keepDims = true});
  const SDVariable scaled = stopGradient(r) / inType(where(lengths == 0, 1, lengths), r.dataType());
  // A pivot of 0 would throw with a message of its own.
  const SDVariable pivots = where(logicalAnd(diagonalNumbers(r) == 0, scaled == 0), epsilonOf(real), scaled);
  const SDVariable growth = norm2(triangularSolve(pivots, identityLike(r), {.lower = false}), {-2, -1});
  const SDVariable holds = logicalOr(growth * rounding < 1, isNaN(sum(lengths, {-2, -1})));
  const std::string message = fmt::format(
      "{} must have full rank, to the precision of its type; to regularise it, add rows", Input(a));
  return {q, unlessResidue(r, cast(logicalNot(holds), real), message)};
}

SDVariable nearestSolution(In a, In b, In named) {
  const auto [q, r] = independentFactors(a, named);
  return triangularSolve(r, product(q, true, b, false), {.lower = false});
}

SDVariable shortestSolution(In a, In b, In named) {
  const auto [q, r] = independentFactors(adjoint(a), named);
  return matmul(q, triangularSolve(r, b, {.lower = false, .adjoint = true}));
}

SDVariable leastSquares(In a, In b) {
  using namespace symbolic;
  const Size rows(a, -2);
  const Size columns(a, -1);
  if (const auto isWide = isBelow(rows, columns).number())
    return *isWide != 0 ? shortestSolution(a, b, a) : nearestSolution(a, b, a);
  // Both branches are planned, so each pads a matrix that is not its own to a shape that it takes.
  const auto ifWide = [&] {
    const SDVariable x = shortestSolution(padded(a, -1, 0, most(rows - columns, 0)), b, a);
    return sliced(x, -2, 0, columns);
  };
  const auto ifTall = [&] {
    const Size more = most(columns - rows, 0);
    return nearestSolution(padded(a, -2, 0, more), padded(b, -2, 0, more), a);
  };
  return cond(sizeAt(a, -2) < sizeAt(a, -1), ifWide, ifTall);
}

}  // namespace

SDVariable lstsq(const Companion& a, const Companion& b) {
  return buildOn<2>("lstsq", {a, b}, [](In matrix, In sides) {
    Input(matrix).requireType(types::differentiable);
    Input(matrix).requireRankAtLeast(2);
    Input(sides).requireRankAtLeast(1);
    const bool isVector = sides.shape().rank() == 1;
    checkSystem(Input(matrix), Input(sides), isVector ? -1 : -2);
    return isVector ? squeeze(leastSquares(matrix, expandDims(sides, 1)), -1) : leastSquares(matrix, sides);
  });
}

}  // namespace dodiff
