// The matrix exponential, by scaling and squaring: exp(A) is exp(A / 2^s), squared s times. The inner one is
// Taylor's series to degree 19, summed in powers of A^4 (Paterson and Stockmeyer). It is all ordinary ops, so
// it has derivatives of every order.

#include <array>
#include <limits>

#include "dodiff/autodiff/control_flow.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/matrix.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/build.hpp"
#include "autodiff/rule_ops.hpp"
#include "matrix/matrix_rules.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// Each doubles the error, so more would leave a result with no right digit.
constexpr int mostSquarings = 44;

/// A^0 to A^4.
using Powers = std::array<SDVariable, 5>;

/// For each matrix, the s that brings it within 1, or NaN if that is too many. The roots of the norms of A^3
/// and A^4 bound the series' remainder, and can be far below the norm of A, which would square too often and
/// lose digits (Al-Mohy and Higham, 2009).
SDVariable squaringsFor(const Powers& powers) {
  const auto logarithmOfRoot = [&](int degree) {
    const SDVariable norm = max(sum(abs(stopGradient(powers[degree])), -2), -1);
    return log2(maximum(norm, 1)) / degree;
  };
  const SDVariable count = ceil(maximum(logarithmOfRoot(3), logarithmOfRoot(4)));
  return asMatrices(where(count <= mostSquarings, count, std::numeric_limits<double>::quiet_NaN()));
}

SDVariable taylorSum(const Powers& powers) {
  constexpr int terms = 20;
  std::array<double, terms> coefficients = {1};
  for (int degree = 1; degree < terms; ++degree) coefficients[degree] = coefficients[degree - 1] / degree;
  SDVariable total;
  for (int first = terms - 4; first >= 0; first -= 4) {
    total = total.empty() ? zerosLike(powers[4]) : matmul(total, powers[4]);
    for (int degree = 3; degree >= 0; --degree) total += coefficients[first + degree] * powers[degree];
  }
  return total;
}

}  // namespace

SDVariable matrixExp(const Argument& a) {
  return build("matrixExp", a, [&] {
    const Input given(a);
    given.requireType(types::differentiable);
    given.requireRankAtLeast(2);
    if (!mayEqual(given.shape[-2], given.shape[-1]))
      fail("{} has shape {}, but its last two sizes must be equal", given, given.shape);
    const SDVariable wide = inType(a, wideTypeOf(given.dataType));
    Powers powers = {identityLike(wide), wide, matmul(wide, wide)};
    for (const int degree : {3, 4}) powers[degree] = matmul(powers[2], powers[degree - 2]);
    const SDVariable squarings = squaringsFor(powers);
    for (int degree = 1; degree <= 4; ++degree)
      powers[degree] *= inType(pow(2, -degree * squarings), wide.dataType());

    const auto goesOn = [&](const SDVariables& state) { return reduceAny(state[1] < squarings); };
    const auto squared = [&](const SDVariables& state) {
      return SDVariables{where(state[1] < squarings, matmul(state[0], state[0]), state[0]), state[1] + 1};
    };
    const SDVariables start = {taylorSum(powers), scalarLike(squarings, 0)};
    return inType(whileLoop(start, goesOn, squared, {mostSquarings}).front(), given.dataType);
  });
}

}  // namespace dodiff
