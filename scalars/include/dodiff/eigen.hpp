// The opt-in bridge to Eigen: dense and sparse matrices as arrays, and Eigen's matrices of Real.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <limits>
#include <sstream>
#include <type_traits>
#include <utility>
#include <vector>

#include <Eigen/Core>
#include <Eigen/SparseCore>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/derivatives/jacobian.hpp"
#include "dodiff/scalars/real.hpp"

namespace dodiff {

namespace detail {

template <class T>
using RowMajorMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// Rank 1 for a type that is always a vector, and else rank 2.
template <class Dense>
Shape shapeOfEigen(const Eigen::DenseBase<Dense>& dense) {
  return Dense::IsVectorAtCompileTime ? Shape{dense.size()} : Shape{dense.rows(), dense.cols()};
}

/// A vector is a column, and a scalar is 1 by 1.
inline std::pair<Eigen::Index, Eigen::Index> sidesOf(const Shape& shape) {
  if (shape.rank() > 2) {
    std::ostringstream message;
    message << "the shape " << shape << " has more axes than a matrix of Eigen's; index or reshape it first";
    throw Error(message.str());
  }
  return {shape.rank() > 0 ? shape[0] : 1, shape.rank() > 1 ? shape[1] : 1};
}

template <class T>
auto mapValues(T* values, const Shape& shape) {
  using Matrix = RowMajorMatrix<std::remove_const_t<T>>;
  const auto [rows, columns] = sidesOf(shape);
  return Eigen::Map<std::conditional_t<std::is_const_v<T>, const Matrix, Matrix>>(values, rows, columns);
}

/// A map or a block, which does not own its elements.
template <class Dense>
concept ViewOfEigen =
    std::is_base_of_v<Eigen::MapBase<std::remove_const_t<Dense>, Eigen::ReadOnlyAccessors>, Dense> ||
    requires(Dense& dense) { dense.nestedExpression(); };

template <class Expression>
concept ExpressionOfReals = std::same_as<std::remove_const_t<typename Expression::Scalar>, Real>;

}  // namespace detail

/// The values of any dense matrix, array or expression, in either storage order, in a new array. A type that
/// is always a vector gives rank 1.
template <class Dense>
NDArray fromEigen(const Eigen::DenseBase<Dense>& dense) {
  using T = std::remove_const_t<typename Dense::Scalar>;
  NDArray array = NDArray::zeros(detail::shapeOfEigen(dense), dataTypeOf<T>());
  Eigen::Map<detail::RowMajorMatrix<T>>(array.values<T>().data(), dense.rows(), dense.cols()) =
      dense.derived().matrix();
  return array;
}

/// An array over the buffer of a matrix, a map or a block, which the caller keeps alive. Its elements must
/// lie row by row, with no gaps.
template <class Dense>
NDArray borrowEigen(Dense&& dense) {
  using Type = std::remove_reference_t<Dense>;
  static_assert(std::is_lvalue_reference_v<Dense> || detail::ViewOfEigen<Type>,
                "a temporary matrix would dangle: name it, or copy it with fromEigen");
  static_assert(Type::IsVectorAtCompileTime || Type::IsRowMajor,
                "an NDArray is row-major: copy a column-major matrix with fromEigen");
  if (dense.size() > 1 &&
      (dense.innerStride() != 1 || (dense.outerSize() > 1 && dense.outerStride() != dense.innerSize())))
    throw Error("borrowEigen: there are gaps between the elements; copy them with fromEigen");
  return NDArray::borrow(detail::shapeOfEigen(dense), dense.data());
}

/// A row-major map of the array's own buffer, valid while that buffer lives. The rank must be 2 at most, and
/// a vector is a column. Throws as NDArray::values does.
template <class T>
auto asEigen(NDArray& array) {
  return detail::mapValues(array.values<T>().data(), array.shape());
}
template <class T>
auto asEigen(const NDArray& array) {
  return detail::mapValues(array.values<T>().data(), array.shape());
}
template <class T>
void asEigen(NDArray&& array) = delete;  // would dangle: name the array, or call toEigen

/// The same as a copy, in Eigen's usual order.
template <class T>
Eigen::MatrixX<T> toEigen(const NDArray& array) {
  return asEigen<T>(array);
}

/// The sparse matrix that has `values`, which are those of `derivative.values`, at its places. Entries that
/// are 0 stay, so every evaluation has the same pattern.
template <class T>
Eigen::SparseMatrix<T> toEigen(const SparseDerivative& derivative, const NDArray& values) {
  const auto places = derivative.indices.values<std::int64_t>();
  const auto entries = values.values<T>();
  const auto [rows, columns] = detail::sidesOf(derivative.shape);
  if (2 * entries.size() != places.size())
    throw Error("toEigen: the values are not as many as the derivative's entries");
  if (std::max({rows, columns, std::ssize(entries)}) > std::numeric_limits<int>::max())
    throw Error("toEigen: the matrix is too large for Eigen's indices");
  std::vector<Eigen::Triplet<T>> triplets;
  triplets.reserve(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i)
    triplets.emplace_back(static_cast<int>(places[2 * i]), static_cast<int>(places[2 * i + 1]), entries[i]);
  Eigen::SparseMatrix<T> matrix(rows, columns);
  matrix.setFromTriplets(triplets.begin(), triplets.end());
  return matrix;
}

}  // namespace dodiff

namespace Eigen {

template <>
struct NumTraits<dodiff::Real> : GenericNumTraits<dodiff::Real> {
  // Each operation adds a node, so Eigen is to store a part of an expression, not compute it twice.
  enum { ReadCost = 1, AddCost = HugeCost, MulCost = HugeCost };  // NOLINT: Eigen's names

  static int digits10() { return NumTraits<double>::digits10(); }
  static dodiff::Real dummy_precision() { return NumTraits<double>::dummy_precision(); }  // NOLINT: likewise
};

// Matrices of double mix with those of Real.
template <class Operation>
struct ScalarBinaryOpTraits<dodiff::Real, double, Operation> {
  using ReturnType = dodiff::Real;
};
template <class Operation>
struct ScalarBinaryOpTraits<double, dodiff::Real, Operation> {
  using ReturnType = dodiff::Real;
};

/// Eigen's kernels for large products branch on their scalars. So a product of any size is a plain sum of
/// products.
template <class Left, class Right>
  requires dodiff::detail::ExpressionOfReals<internal::traits<std::decay_t<Left>>> ||
           dodiff::detail::ExpressionOfReals<internal::traits<std::decay_t<Right>>>
struct internal::product_type<Left, Right> {
  static constexpr bool isInner = traits<std::decay_t<Left>>::RowsAtCompileTime == 1 &&
                                  traits<std::decay_t<Right>>::ColsAtCompileTime == 1;
  enum { value = isInner ? InnerProduct : CoeffBasedProductMode, ret = value };  // NOLINT: Eigen's names
};

}  // namespace Eigen

namespace dodiff {

/// The elements of a Float64 variable of rank 2 at most, whose shape must be known. A vector is a column.
inline Eigen::MatrixX<Real> toEigen(const Argument& x) {
  const Shape shape = x.shape();
  detail::sidesOf(shape);
  const std::vector<Real> reals = toReals(x);
  return detail::mapValues(reals.data(), shape);
}

/// A Float64 variable, with the rank that fromEigen gives an array.
template <detail::ExpressionOfReals Dense>
SDVariable fromEigen(SameDiff& sd, const Eigen::DenseBase<Dense>& dense,
                     std::source_location location = std::source_location::current()) {
  const detail::RowMajorMatrix<Real> rows = dense.derived().matrix();
  const SDVariable elements = fromReals(sd, {rows.data(), rows.data() + rows.size()}, location);
  return reshape({elements, location}, detail::shapeOfEigen(dense));
}

}  // namespace dodiff
