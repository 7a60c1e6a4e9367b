// Factorisations, by their defining equations. Most factors are unique only up to signs or phases.

#include <algorithm>
#include <cmath>
#include <functional>

#include "plain/matrix.hpp"
#include "plain/references.hpp"

namespace dodiff::test::plain {
namespace {

Tensor tensorOf(const Matrix& matrix, Real scale = 0) {
  Tensor tensor(List{matrix.rows, matrix.columns});
  for (std::int64_t i = 0; i < tensor.count(); ++i) tensor[i] = {matrix.values[i], scale};
  return tensor;
}

Equation exactly(const std::string& claim, const Matrix& left, const Matrix& right) {
  return {claim, tensorOf(left), tensorOf(right)};
}

/// Reflections and rotations mix all the elements, so errors are relative to the Frobenius norm. There is
/// about one of them for each row or column, and each adds a rounding.
Equation inNorm(const std::string& claim, const Matrix& left, const Matrix& right, Real moreRoundings = 0) {
  Real squares = 0;
  for (const Number& value : right.values) squares += std::norm(value);
  const Real roundings = allowedRoundings + std::max(right.rows, right.columns) + moreRoundings;
  return {claim, tensorOf(left), tensorOf(right, std::sqrt(squares) * roundings / allowedRoundings)};
}

Equation hasOrthonormalColumns(const std::string& name, const Matrix& a, std::int64_t count) {
  return inNorm(name + " has orthonormal columns", adjoint(a) * a, identity(count));
}

Equation isUpperTriangular(const std::string& name, const Matrix& a, std::int64_t rows) {
  return exactly(name + " is upper triangular", a,
                 tabulated(rows, a.columns, [&](auto i, auto j) { return i <= j ? a(i, j) : 0; }));
}

Matrix hermitianPart(const Matrix& a) {
  return tabulated(a.rows, a.rows, [&](auto i, auto j) { return (a(i, j) + std::conj(a(j, i))) / Real{2}; });
}

/// A batch of vectors as one of matrices with a single row.
Tensor asRows(Tensor vectors) {
  vectors.sizes.insert(vectors.sizes.end() - 1, 1);
  return vectors;
}

/// a diag(row).
Matrix scaledColumns(const Matrix& a, const Matrix& row) {
  return tabulated(a.rows, row.columns, [&](auto i, auto j) { return a(i, j) * row(0, j); });
}

template <class Order>
Matrix sorted(Matrix row, const Order& order) {
  std::ranges::sort(row.values, order, [](const Number& value) { return value.real(); });
  return row;
}

using Factors = std::vector<Matrix>;

/// The equations of each matrix in the batch.
template <class Define>
Equations ofEachMatrix(const Tensor& a, const Tensors& outputs, const Define& define) {
  Equations all;
  forEachIndex(batchOf(a), [&](const List& index, std::int64_t) {
    Factors factors;
    for (const Tensor& output : outputs) factors.push_back(matrixAt(output, index));
    for (Equation& equation : define(matrixAt(a, index), factors)) all.push_back(std::move(equation));
  });
  return all;
}

Equations cholesky(const Call& call, const Tensors& outputs) {
  return ofEachMatrix(call.inputs[0], outputs, [](const Matrix& a, const Factors& factors) -> Equations {
    const Matrix& l = factors[0];
    const Matrix diagonal = tabulated(1, l.rows, [&](auto, auto j) { return l(j, j); });
    return {inNorm("L L^H is the Hermitian part of A", l * adjoint(l), hermitianPart(a)),
            isUpperTriangular("L^H", adjoint(l), a.rows),
            exactly("L's diagonal is positive", diagonal, absolute(diagonal))};
  });
}

template <bool Complete>
Equations qr(const Call& call, const Tensors& outputs) {
  return ofEachMatrix(call.inputs[0], outputs, [](const Matrix& a, const Factors& factors) -> Equations {
    const std::int64_t k = Complete ? a.rows : std::min(a.rows, a.columns);
    return {inNorm("Q R is A", factors[0] * factors[1], a), hasOrthonormalColumns("Q", factors[0], k),
            isUpperTriangular("R", factors[1], k)};
  });
}

/// LAPACK picks a complex pivot by |re| + |im|, so an element of L may have a modulus of up to the root of 2.
Equations lu(const Call& call, const Tensors& outputs) {
  const auto define = [](const Matrix& a, const Factors& factors) -> Equations {
    const std::int64_t k = std::min(a.rows, a.columns);
    const Matrix& both = factors[0];
    const Matrix& order = factors[1];
    const Matrix l = tabulated(a.rows, k, [&](auto i, auto j) {
      return i > j ? both(i, j) : i == j ? 1 : 0;
    });
    const Matrix u = tabulated(k, a.columns, [&](auto i, auto j) { return i <= j ? both(i, j) : 0; });
    const Matrix moved = tabulated(a.rows, a.columns, [&](auto i, auto j) {
      return a(static_cast<std::int64_t>(order(0, i).real()), j);
    });
    const Matrix bounded = tabulated(a.rows, k, [&](auto i, auto j) {
      return std::abs(l(i, j)) <= (l(i, j).imag() == 0 ? 1 : 1.4143L) ? l(i, j) : 0;
    });
    return {inNorm("L U is A, with its rows in their order", l * u, moved),
            exactly("each pivot is the largest", l, bounded),
            exactly("the order has each row once", sorted(order, std::less()),
                    tabulated(1, a.rows, [](auto, auto j) { return j; }))};
  };
  return ofEachMatrix(call.inputs[0], {outputs[0], asRows(outputs[1])}, define);
}

Equations eigh(const Call& call, const Tensors& outputs) {
  const auto define = [](const Matrix& a, const Factors& factors) -> Equations {
    const Matrix& w = factors[0];
    const Matrix& v = factors[1];
    return {inNorm("V diag(w) V^H is the Hermitian part of A", scaledColumns(v, w) * adjoint(v),
                   hermitianPart(a)),
            hasOrthonormalColumns("V", v, a.rows), exactly("w ascends", w, sorted(w, std::less()))};
  };
  return ofEachMatrix(call.inputs[0], {asRows(outputs[0]), outputs[1]}, define);
}

/// LAPACK's xBDSQR takes an off-diagonal element for 0 once it is below TOLMUL half epsilons of a singular
/// value. That is 5 epsilons in single precision, and 49 in double.
Real neglectedBySvd(DataType type) {
  return std::clamp<Real>(std::pow(epsilonOf(type) / 2, -0.125L), 10, 100) / 2;
}

Equations svd(const Call& call, const Tensors& outputs) {
  const auto define = [&](const Matrix& a, const Factors& factors) -> Equations {
    const Matrix& u = factors[0];
    const Matrix& s = factors[1];
    const Matrix& vh = factors[2];
    const std::int64_t k = std::min(a.rows, a.columns);
    return {inNorm("U diag(s) V^H is A", scaledColumns(u, s) * vh, a, neglectedBySvd(call.type)),
            hasOrthonormalColumns("U", u, k), hasOrthonormalColumns("V", adjoint(vh), k),
            exactly("s descends, and is not negative", s, sorted(absolute(s), std::greater()))};
  };
  return ofEachMatrix(call.inputs[0], {outputs[0], asRows(outputs[1]), outputs[2]}, define);
}

}  // namespace

References factorizationReferences() {
  return {
      {"cholesky", {.equations = cholesky}},
      {"eigh", {.equations = eigh}},
      {"lu", {.equations = lu}},
      {"qr", {.equations = qr<false>}},
      {"complete_qr", {.equations = qr<true>}},
      {"svd", {.equations = svd}},
  };
}

}  // namespace dodiff::test::plain
