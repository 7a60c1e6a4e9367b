// Transposes, diagonals and triangles, made of masks and gathers.

#include <numeric>

#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/matrix.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/rule_ops.hpp"
#include "matrix/matrix_rules.hpp"
#include "ops/shape_ops.hpp"

namespace dodiff {

using namespace detail;

SDVariable detail::diagonalNumbers(const SDVariable& matrices) {
  Input(matrices).requireRankAtLeast(2);
  return iota(matrices, -1) - expandDims(iota(matrices, -2), 1);
}

SDVariable detail::identityLike(const SDVariable& matrices) {
  return cast(diagonalNumbers(matrices) == 0, matrices.dataType());
}

SDVariable detail::lowerHalf(const SDVariable& x) { return where(diagonalNumbers(x) == 0, 0.5 * x, tril(x)); }

SDVariable detail::adjoint(const SDVariable& x) { return conjIfComplex(matrixTranspose(x)); }

SDVariable detail::asMatrices(const SDVariable& values) { return expandDims(expandDims(values, -1), -1); }

SDVariable matrixTranspose(const Argument& x) {
  return build("matrixTranspose", x, [&] {
    Input(x).requireRankAtLeast(2);
    std::vector<int> order(x.shape().rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order.back(), order[order.size() - 2]);
    return permute(x, order);
  });
}

SDVariable triu(const Argument& x, std::int64_t offset) {
  return build("triu", x, [&] { return where(diagonalNumbers(x) >= offset, x, 0); });
}

SDVariable tril(const Argument& x, std::int64_t offset) {
  return build("tril", x, [&] { return where(diagonalNumbers(x) <= offset, x, 0); });
}

SDVariable diag(const Argument& x) {
  return build("diag", x, [&] {
    const SDVariable places = iota(x, -1);
    return where(places == expandDims(places, 1), expandDims(x, -1), 0);
  });
}

SDVariable diagonal(const Argument& x) {
  return build("diagonal", x, [&] {
    Input(x).requireRankAtLeast(2);
    const int rank = x.shape().rank();
    const SDVariable columns = stridedSlice(shapeOf(x), {{-1}});
    return gather(mergeAxes(x, rank - 2, 2), iota(x, {-2, -1}) * (columns + 1), -1);
  });
}

SDVariable trace(const Argument& x) {
  return build("trace", x, [&] { return sum(diagonal(x), -1); });
}

}  // namespace dodiff
