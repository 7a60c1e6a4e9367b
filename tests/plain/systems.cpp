// Linear systems and determinants of regular matrices, by Gaussian elimination.
//
// Elimination in floating point solves a system near the given one. Each element of A moves by a few
// roundings of that of |L| |U|. The scales below are what such a move does to each result, to first order.

#include <algorithm>
#include <numeric>
#include <utility>

#include "plain/matrix.hpp"
#include "plain/references.hpp"

namespace dodiff::test::plain {
namespace {

/// The x of t x = b, by forward or back substitution.
Matrix substituted(const Matrix& t, bool lower, Matrix b) {
  for (std::int64_t step = 0; step < t.rows; ++step) {
    const std::int64_t i = lower ? step : t.rows - 1 - step;
    for (std::int64_t j = 0; j < b.columns; ++j) {
      Number rest = b(i, j);
      for (std::int64_t k = lower ? 0 : i + 1; k < (lower ? i : t.rows); ++k) rest -= t(i, k) * b(k, j);
      b(i, j) = rest / t(i, i);
    }
  }
  return b;
}

/// P A = L U, with partial pivoting.
struct Elimination {
  explicit Elimination(const Matrix& a) : l(a.rows, a.rows), u(a), order(a.rows) {
    std::iota(order.begin(), order.end(), 0);
    for (std::int64_t k = 0; k < a.rows; ++k) {
      bringPivotTo(k);
      l(k, k) = 1;
      determinant *= u(k, k);
      for (std::int64_t i = k + 1; i < a.rows; ++i) {
        l(i, k) = u(i, k) / u(k, k);
        u(i, k) = 0;
        for (std::int64_t j = k + 1; j < a.rows; ++j) u(i, j) -= l(i, k) * u(k, j);
      }
    }
  }

  void bringPivotTo(std::int64_t k) {
    std::int64_t pivot = k;
    for (std::int64_t i = k; i < u.rows; ++i) {
      if (magnitude(u(i, k)) > magnitude(u(pivot, k))) pivot = i;
    }
    if (pivot == k) return;
    for (std::int64_t j = 0; j < u.rows; ++j) {
      std::swap(l(k, j), l(pivot, j));
      std::swap(u(k, j), u(pivot, j));
    }
    std::swap(order[k], order[pivot]);
    determinant = -determinant;
  }

  Matrix solve(const Matrix& b) const {
    const Matrix permuted = tabulated(b.rows, b.columns, [&](auto i, auto j) { return b(order[i], j); });
    return substituted(u, false, substituted(l, true, permuted));
  }

  /// |inverse(L U)| |L| |U| |x|.
  Matrix scalesOf(const Matrix& x) const {
    const Matrix inverse = substituted(u, false, substituted(l, true, identity(u.rows)));
    return absolute(inverse) * (absolute(l) * (absolute(u) * absolute(x)));
  }

  /// The relative error of the determinant, since d log det(A) = trace(inverse(A) dA).
  Real scaleOfLogarithm() const {
    const Matrix scales = scalesOf(identity(u.rows));
    Real trace = 0;
    for (std::int64_t i = 0; i < u.rows; ++i) trace += scales(i, i).real();
    return trace;
  }

  Matrix l, u;
  List order;  // for each row of P A, its place in A
  Number determinant = 1;
};

struct Solution {
  Matrix x, scales;
};

/// `solve(a, b)` for each pair of matrices of the first and the last argument, whose batches broadcast.
template <class Solve>
Tensors eachSolution(const Call& call, const Solve& solve) {
  const Tensor& a = call.inputs.front();
  const Tensor& b = call.inputs.back();
  List batch = batchOf(a.rank() > b.rank() ? a : b);
  const List shorter = batchOf(a.rank() > b.rank() ? b : a);
  for (auto size = batch.end() - std::ssize(shorter); const std::int64_t other : shorter) {
    if (*size == 1) *size = other;
    ++size;
  }
  List sizes = batch;
  sizes.insert(sizes.end(), b.sizes.end() - 2, b.sizes.end());
  Tensor result(sizes);
  std::int64_t next = 0;
  forEachIndex(batch, [&](const List& index, std::int64_t) {
    const auto [x, scales] = solve(matrixAt(a, index), matrixAt(b, index));
    for (std::size_t i = 0; i < x.values.size(); ++i) result[next++] = {x.values[i], scales.values[i].real()};
  });
  return {result};
}

Tensors solve(const Call& call) {
  return eachSolution(call, [](const Matrix& a, const Matrix& b) {
    const Elimination elimination(a);
    const Matrix x = elimination.solve(b);
    return Solution{x, elimination.scalesOf(x)};
  });
}

Tensors triangularSolve(const Call& call) {
  const bool lower = call.flag("lower");
  const bool isAdjoint = call.flag("adjoint");
  const bool hasUnitDiagonal = call.flag("unitDiagonal");
  return eachSolution(call, [&](const Matrix& a, const Matrix& b) {
    Matrix t = tabulated(a.rows, a.rows, [&](auto i, auto j) -> Number {
      if (i == j) return hasUnitDiagonal ? 1 : a(i, j);
      return (i > j) == lower ? a(i, j) : 0;
    });
    if (isAdjoint) t = adjoint(t);
    const Matrix x = substituted(t, lower != isAdjoint, b);
    const Matrix inverse = substituted(t, lower != isAdjoint, identity(t.rows));
    return Solution{x, absolute(inverse) * (absolute(t) * absolute(x))};
  });
}

/// det(A) inverse(A).
Tensors adjugate(const Call& call) {
  return eachSolution(call, [](const Matrix& a, const Matrix& /*same*/) {
    const Elimination elimination(a);
    const Matrix inverse = elimination.solve(identity(a.rows));
    const Matrix scales = elimination.scalesOf(inverse);
    const Number determinant = elimination.determinant;
    const Real relative = elimination.scaleOfLogarithm();
    return Solution{tabulated(a.rows, a.rows, [&](auto i, auto j) { return determinant * inverse(i, j); }),
                    tabulated(a.rows, a.rows, [&](auto i, auto j) {
                      return std::abs(determinant) * (scales(i, j) + relative * std::abs(inverse(i, j)));
                    })};
  });
}

Tensors determinant(const Call& call) {
  Tensor y(batchOf(call.inputs[0]));
  forEachIndex(y.sizes, [&](const List& index, std::int64_t i) {
    const Elimination elimination(matrixAt(call.inputs[0], index));
    y[i] = {elimination.determinant, std::abs(elimination.determinant) * elimination.scaleOfLogarithm()};
  });
  return {y};
}

/// In a complex type both ops give the principal logarithm, of which logAbsDet then takes the real part.
Tensors logDeterminant(const Call& call) {
  Tensor y(batchOf(call.inputs[0]));
  forEachIndex(y.sizes, [&](const List& index, std::int64_t i) {
    const Elimination elimination(matrixAt(call.inputs[0], index));
    Number logarithm = std::log(elimination.determinant);
    if (call.type < DataType::Complex64) logarithm.imag(0);
    y[i] = {logarithm, magnitude(logarithm) + elimination.scaleOfLogarithm()};
  });
  return {y};
}

}  // namespace

References systemReferences() {
  return {
      {"adjugate", {adjugate}},     {"det", {determinant}}, {"log_abs_det", {logDeterminant}},
      {"logdet", {logDeterminant}}, {"solve", {solve}},     {"triangular_solve", {triangularSolve}},
  };
}

}  // namespace dodiff::test::plain
