#include "linalg/lapack/factorizations.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

// xtensor-blas's own back end. Its xt::linalg functions allocate their workspaces on each call.
#include <xtensor-blas/xblas.hpp>
#include <xtensor-blas/xlapack.hpp>

#include "linalg/formulas/number.hpp"
#include "linalg/lapack/open_blas.hpp"

namespace dodiff::detail {
namespace {

/// Workspace for this many rows or columns lets LAPACK take its blocked algorithms.
constexpr std::int64_t blockSize = 32;

template <class T>
constexpr RealOf<T> epsilon = std::numeric_limits<RealOf<T>>::epsilon();

/// How many roundings' worth a sum of so many terms must be, to be told from 0.
double margin(int terms) { return 2 + std::sqrt(terms) / 4; }

/// Reads (A + A^H) / 2. A Hermitian matrix is read exactly.
template <class T>
void readHermitianPart(const T* from, const ColumnMajor<T>& to) {
  to.fill([&](std::int64_t row, std::int64_t column) {
    const T own = from[row * to.rows + column];
    const T mirrored = number::conjugate(from[column * to.rows + row]);
    return own == mirrored ? own : own / RealOf<T>{2} + mirrored / RealOf<T>{2};
  });
}

/// What xGESDD documents for the thin factors, and a block for each side.
template <class T>
LapackWork<T> singularWork(Workspace& space, std::int64_t rows, std::int64_t columns) {
  const std::int64_t k = std::min(rows, columns);
  const std::int64_t blocks = std::min(blockSize, k) * (rows + columns);
  return {space, 4 * k * k + 10 * k + blocks, std::max(5 * k * k, 2 * rows * columns + 2 * k * k) + 7 * k,
          8 * k};
}

}  // namespace

template <class T>
void LuFactors<T>::factor(const T* a) {
  const BlasTurn turn;
  lu_.read(a);
  if (lu_.rows != 0) cxxlapack::getrf<int>(lu_.rows, lu_.rows, lu_.data, lu_.rows, pivots_);
}

/// Pivot k is y A x, where y is row k of the inverse of L, and x is column k of that of U, times the pivot.
/// So this is how far it moves if each product of L and U is rounded at random.
template <class T>
long double LuFactors<T>::roundingOfPivot(int k) const {
  Wide* x = vectors_;
  Wide* y = vectors_ + lu_.rows;
  long double squares = 0;
  for (int j = k; j >= 0; --j) {
    Wide ofX = 0;
    Wide ofY = 0;
    long double xSquares = 0;
    long double ySquares = 0;
    for (int i = j + 1; i <= k; ++i) {
      const Wide xTerm = Wide(lu_.at(j, i)) * x[i];
      const Wide yTerm = Wide(lu_.at(i, j)) * y[i];
      ofX -= xTerm;
      ofY -= yTerm;
      xSquares += std::norm(xTerm);
      ySquares += std::norm(yTerm);
    }
    x[j] = j == k ? 1 : ofX / Wide(lu_.at(j, j));
    y[j] = j == k ? 1 : ofY;
    squares += (xSquares + std::norm(ofX)) * (ySquares + std::norm(ofY));
  }
  return epsilon<T> * std::sqrt(squares);
}

template <class T>
bool LuFactors<T>::isSingular() const {
  int weakest = 0;
  double weakestShare = 1;
  for (int k = 0; k < lu_.rows; ++k) {
    double cancelled = 0;
    double largest = 0;
    for (int j = 0; j < k; ++j) {
      cancelled += std::abs(lu_.at(k, j)) * std::abs(lu_.at(j, k));
      largest = std::max<double>(largest, std::abs(lu_.at(j, k)));
    }
    const double pivot = std::abs(lu_.at(k, k));
    if (pivot <= 2 * epsilon<T> * cancelled) return true;
    if (pivot < weakestShare * largest) std::tie(weakest, weakestShare) = std::pair(k, pivot / largest);
  }
  // After a weak pivot, it or the last may also be the rounding of earlier steps.
  const auto isRounding = [&](int k) { return std::abs(lu_.at(k, k)) <= margin(k) * roundingOfPivot(k); };
  return weakestShare < std::cbrt(epsilon<T>) && (isRounding(weakest) || isRounding(lu_.rows - 1));
}

template <class T>
void LuFactors<T>::avoidZeroPivots() {
  RealOf<T> largest = 0;
  for (int i = 0; i < lu_.rows * lu_.rows; ++i) largest = std::max(largest, std::abs(lu_.data[i]));
  const RealOf<T> tiny =
      std::max(std::numeric_limits<RealOf<T>>::min(), std::exp2(std::logb(largest)) * epsilon<T> / 4);
  for (int k = 0; k < lu_.rows; ++k) {
    if (lu_.at(k, k) == T{0}) lu_.at(k, k) = tiny;
  }
}

template <class T>
typename LuFactors<T>::Determinant LuFactors<T>::Determinant::times(T otherUnit, double size) const {
  int shift = 0;
  const double product = std::frexp(fraction * size, &shift);
  return {unit * otherUnit, product, exponent + shift};
}

template <class T>
T LuFactors<T>::Determinant::value() const {
  return unit * static_cast<RealOf<T>>(std::ldexp(fraction, exponent));
}

template <class T>
typename LuFactors<T>::Determinant LuFactors<T>::determinant() const {
  Determinant product{T{1}, 0.5, 1};
  for (int k = 0; k < lu_.rows; ++k) {
    const RealOf<T> size = std::abs(lu_.at(k, k));
    if (size == 0) return {T{1}, 0, 0};
    product = product.times(lu_.at(k, k) / (pivots_[k] == k + 1 ? size : -size), size);
  }
  return product;
}

template <class T>
void LuFactors<T>::solve(const ColumnMajor<T>& b) const {
  const BlasTurn turn;
  cxxlapack::getrs<int>('N', lu_.rows, b.columns, lu_.data, lu_.rows, pivots_, b.data, b.rows);
}

template <class T>
void PivotedRows<T>::factor(const T* a, T* lu, std::int64_t* order) const {
  const BlasTurn turn;
  lu_.read(a);
  cxxlapack::getrf<int>(lu_.rows, lu_.columns, lu_.data, lu_.rows, pivots_);
  lu_.write(lu);
  for (int k = 0; k < std::min(lu_.rows, lu_.columns); ++k) std::swap(order[k], order[pivots_[k] - 1]);
}

template <class T>
bool solveTriangular(const ColumnMajor<T>& a, const Triangle& triangle, const ColumnMajor<T>& b) {
  const BlasTurn turn;
  for (int k = 0; k < a.rows && !triangle.unitDiagonal; ++k) {
    if (a.at(k, k) == T{0}) return false;
  }
  cxxblas::trsm<int>(cxxblas::ColMajor, cxxblas::Left, triangle.lower ? cxxblas::Lower : cxxblas::Upper,
                     triangle.adjoint ? cxxblas::ConjTrans : cxxblas::NoTrans,
                     triangle.unitDiagonal ? cxxblas::Unit : cxxblas::NonUnit, b.rows, b.columns, T{1},
                     a.data, a.rows, b.data, b.rows);
  return true;
}

template <class T>
bool CholeskyFactor<T>::factor(const T* a, T* l) const {
  const BlasTurn turn;
  readHermitianPart(a, l_);
  if (cxxlapack::potrf<int>('L', l_.rows, l_.data, l_.rows) != 0) return false;
  for (int column = 1; column < l_.columns; ++column) std::fill_n(&l_.at(0, column), column, T{0});
  l_.write(l);

  const auto rootOf = [&](std::int64_t i) { return std::sqrt(std::real(a[i * (l_.rows + 1)])); };
  int weakest = 0;
  for (int k = 1; k < l_.rows; ++k) {
    if (std::real(l_.at(k, k)) / rootOf(k) < std::real(l_.at(weakest, weakest)) / rootOf(weakest))
      weakest = k;
  }
  // With x a row of the inverse of L, x A x is 1. Against x diag(A) x, it bounds the least eigenvalue that A
  // has once its diagonal is scaled to ones.
  const auto isClear = [&](int row) {
    double squares = 0;
    for (int j = row; j >= 0; --j) {
      T rest = j == row ? 1 : 0;
      for (int i = j + 1; i <= row; ++i) rest -= x_[i] * l_.at(i, j);
      x_[j] = rest / l_.at(j, j);
      squares += std::norm(x_[j] * rootOf(j));
    }
    return margin(row) * epsilon<T> * squares < 1;
  };
  return isClear(weakest) && isClear(l_.rows - 1);
}

template <class T>
QrFactors<T>::QrFactors(Workspace& space, std::int64_t rows, std::int64_t columns, std::int64_t width)
    : a_(space, rows, std::max(columns, width)),
      columns_(static_cast<int>(columns)),
      width_(static_cast<int>(width)),
      reflectors_(space.take<T>(std::min(rows, columns))),
      work_(space, std::min(blockSize, rows) * a_.columns, 0, 0) {}

template <class T>
void QrFactors<T>::factor(const T* a, T* q, T* r) const {
  const BlasTurn turn;
  const int k = std::min(a_.rows, columns_);
  a_.fill([&](std::int64_t row, std::int64_t column) {
    return column < columns_ ? a[row * columns_ + column] : T{0};
  });
  cxxlapack::geqrf<int>(a_.rows, columns_, a_.data, a_.rows, reflectors_, work_.elements, work_.elementSize);
  a_.write(r, width_, columns_);
  for (std::int64_t row = 1; row < width_; ++row)
    std::fill_n(r + row * columns_, std::min<std::int64_t>(row, columns_), T{0});
  if constexpr (isComplex<T>) {
    cxxlapack::ungqr<int>(a_.rows, width_, k, a_.data, a_.rows, reflectors_, work_.elements,
                          work_.elementSize);
  } else {
    cxxlapack::orgqr<int>(a_.rows, width_, k, a_.data, a_.rows, reflectors_, work_.elements,
                          work_.elementSize);
  }
  a_.write(q, a_.rows, width_);
}

/// The sizes are those that xSYEVD and xHEEVD document, and a block.
template <class T>
EigenFactors<T>::EigenFactors(Workspace& space, std::int64_t size)
    : a_(space, size, size),
      values_(space.take<RealOf<T>>(size)),
      work_(space, 1 + (6 + blockSize + 2 * size) * size, 1 + (5 + 2 * size) * size, 3 + 5 * size) {}

template <class T>
bool EigenFactors<T>::factor(const T* a, RealOf<T>* values, T* vectors) const {
  const BlasTurn turn;
  readHermitianPart(a, a_);
  const char job = vectors == nullptr ? 'N' : 'V';
  int status = 0;
  if constexpr (isComplex<T>) {
    status =
        cxxlapack::heevd<int>(job, 'L', a_.rows, a_.data, a_.rows, values_, work_.elements, work_.elementSize,
                              work_.reals, work_.realSize, work_.indices, work_.indexSize);
  } else {
    status = cxxlapack::syevd<int>(job, 'L', a_.rows, a_.data, a_.rows, values_, work_.elements,
                                   work_.elementSize, work_.indices, work_.indexSize);
  }
  std::copy_n(values_, a_.rows, values);
  if (vectors != nullptr) a_.write(vectors);
  return status == 0;
}

template <class T>
SingularFactors<T>::SingularFactors(Workspace& space, std::int64_t rows, std::int64_t columns)
    : a_(space, rows, columns),
      u_(space, rows, std::min(rows, columns)),
      vh_(space, u_.columns, columns),
      values_(space.take<RealOf<T>>(u_.columns)),
      work_(singularWork<T>(space, rows, columns)) {}

template <class T>
bool SingularFactors<T>::factor(const T* a, T* u, RealOf<T>* values, T* vh) const {
  const BlasTurn turn;
  a_.read(a);
  const auto run = [&](auto... lastWorkspaces) {
    return cxxlapack::gesdd<int>(u == nullptr ? 'N' : 'S', a_.rows, a_.columns, a_.data, a_.rows, values_,
                                 u_.data, u_.rows, vh_.data, vh_.rows, work_.elements, work_.elementSize,
                                 lastWorkspaces...);
  };
  int status = 0;
  if constexpr (isComplex<T>) {
    status = run(work_.reals, work_.indices);
  } else {
    status = run(work_.indices);
  }
  std::copy_n(values_, u_.columns, values);
  if (u != nullptr) {
    u_.write(u);
    vh_.write(vh);
  }
  return status == 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define DODIFF_INSTANTIATE(T)                                                                   \
  template class LuFactors<T>;                                                                  \
  template class PivotedRows<T>;                                                                \
  template class QrFactors<T>;                                                                  \
  template class EigenFactors<T>;                                                               \
  template class SingularFactors<T>;                                                            \
  template bool solveTriangular(const ColumnMajor<T>&, const Triangle&, const ColumnMajor<T>&); \
  template class CholeskyFactor<T>;
// NOLINTEND(bugprone-macro-parentheses)

DODIFF_INSTANTIATE(float)
DODIFF_INSTANTIATE(double)
DODIFF_INSTANTIATE(std::complex<float>)
DODIFF_INSTANTIATE(std::complex<double>)

}  // namespace dodiff::detail
