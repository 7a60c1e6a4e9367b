// What each kind of MatrixStep does to one matrix, by LAPACK. A worker takes its memory from a workspace when
// it is made, and returns false on a matrix that is as its `flaw` says.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <span>
#include <string_view>

#include "autodiff/kernel.hpp"
#include "autodiff/program/matrix_step.hpp"
#include "linalg/formulas/number.hpp"

namespace dodiff::detail {

template <class T>
bool areFinite(std::span<const T> values) {
  return std::ranges::all_of(values, [](T x) { return number::isFinite(x); });
}

template <class T>
void fillWithNaN(void* values, std::size_t bytes) {
  using Part = RealOf<T>;
  std::fill_n(static_cast<Part*>(values), bytes / sizeof(Part), std::numeric_limits<Part>::quiet_NaN());
}

/// What holds for a worker that does not say otherwise.
struct MatrixWorker {
  static constexpr std::string_view flaw = {};
  static constexpr int arity = 1;

  /// Whether a matrix with a NaN or an infinity gives all NaN, and is kept from LAPACK, which may hang on
  /// one.
  static constexpr bool wantsFinite = true;

  /// The outputs that are null for the worker, unless the step wantsVectors.
  static constexpr std::array<bool, 3> optional = {};
};

template <class T>
struct CholeskyWorker : MatrixWorker {
  static constexpr std::string_view flaw = "is not positive definite, at least to the precision of its type";

  CholeskyWorker(Workspace& space, const MatrixStep& step) : factor(space, step.sizes.rows) {}

  bool operator()(const Buffers& one) const { return factor.factor(one.input<T>(0), one.output<T>()); }

  CholeskyFactor<T> factor;
};

template <class T>
struct QrWorker : MatrixWorker {
  QrWorker(Workspace& space, const MatrixStep& step)
      : factors(space, step.sizes.rows, step.sizes.columns, step.widthOfQ()) {}

  bool operator()(const Buffers& one) const {
    factors.factor(one.input<T>(0), one.output<T>(0), one.output<T>(1));
    return true;
  }

  QrFactors<T> factors;
};

template <class T>
struct LuWorker : MatrixWorker {
  static constexpr bool wantsFinite = false;  // its places cannot be NaN

  LuWorker(Workspace& space, const MatrixStep& step)
      : factors(space, step.sizes.rows, step.sizes.columns), sizes(step.sizes) {}

  bool operator()(const Buffers& one) const {
    const std::span a(one.input<T>(0), sizes.rows * sizes.columns);
    std::iota(one.output<std::int64_t>(1), one.output<std::int64_t>(1) + sizes.rows, std::int64_t{0});
    if (!areFinite(a)) {
      fillWithNaN<T>(one.outputs[0], a.size_bytes());
    } else if (!a.empty()) {
      factors.factor(a.data(), one.output<T>(0), one.output<std::int64_t>(1));
    }
    return true;
  }

  PivotedRows<T> factors;
  MatrixStep::Sizes sizes;
};

template <class T>
struct EighWorker : MatrixWorker {
  static constexpr std::string_view flaw = "has eigenvalues that LAPACK could not find";
  static constexpr std::array optional = {false, true};

  EighWorker(Workspace& space, const MatrixStep& step) : factors(space, step.sizes.rows) {}

  bool operator()(const Buffers& one) const {
    return factors.factor(one.input<T>(0), one.output<RealOf<T>>(0), one.output<T>(1));
  }

  EigenFactors<T> factors;
};

template <class T>
struct SvdWorker : MatrixWorker {
  static constexpr std::string_view flaw = "has singular values that LAPACK could not find";
  static constexpr std::array optional = {true, false, true};

  SvdWorker(Workspace& space, const MatrixStep& step) : factors(space, step.sizes.rows, step.sizes.columns) {}

  bool operator()(const Buffers& one) const {
    return factors.factor(one.input<T>(0), one.output<T>(0), one.output<RealOf<T>>(1), one.output<T>(2));
  }

  SingularFactors<T> factors;
};

template <class T>
struct SolveWorker : MatrixWorker {
  static constexpr std::string_view flaw = "is singular, at least to the precision of its type";
  static constexpr int arity = 2;

  SolveWorker(Workspace& space, const MatrixStep& step)
      : lu(space, step.sizes.rows), x(space, step.sizes.rows, step.sizes.lastColumns) {}

  bool operator()(const Buffers& one) {
    lu.factor(one.input<T>(0));
    if (lu.isSingular()) return false;
    x.read(one.input<T>(1));
    lu.solve(x);
    x.write(one.output<T>());
    return true;
  }

  LuFactors<T> lu;
  ColumnMajor<T> x;
};

template <class T>
struct TriangularSolveWorker : MatrixWorker {
  static constexpr std::string_view flaw = "is singular: it has a zero on its diagonal";
  static constexpr int arity = 2;
  static constexpr bool wantsFinite = false;  // the other triangle may hold anything

  TriangularSolveWorker(Workspace& space, const MatrixStep& step)
      : a(space, step.sizes.rows, step.sizes.rows),
        x(space, step.sizes.rows, step.sizes.lastColumns),
        triangle(step.triangle) {}

  bool operator()(const Buffers& one) const {
    a.read(one.input<T>(0));
    x.read(one.input<T>(1));
    if (!solveTriangular(a, triangle, x)) return false;
    x.write(one.output<T>());
    return true;
  }

  ColumnMajor<T> a, x;
  Triangle triangle;
};

template <class T>
struct AdjugateWorker : MatrixWorker {
  AdjugateWorker(Workspace& space, const MatrixStep& step)
      : lu(space, step.sizes.rows), x(space, step.sizes.rows, step.sizes.rows) {}

  /// Near a singular matrix both factors are inaccurate, but their errors cancel.
  bool operator()(const Buffers& one) {
    lu.factor(one.input<T>(0));
    lu.avoidZeroPivots();
    x.fill([](std::int64_t row, std::int64_t column) { return row == column ? T{1} : T{0}; });
    lu.solve(x);
    const auto determinant = lu.determinant();
    x.fill([&](std::int64_t row, std::int64_t column) {
      const T element = x.at(row, column);
      const RealOf<T> size = std::abs(element);
      return size == 0 ? element : determinant.times(element / size, size).value();
    });
    x.write(one.output<T>());
    return true;
  }

  LuFactors<T> lu;
  ColumnMajor<T> x;
};

/// For the determinant and both of its logarithms.
template <class T>
struct DeterminantWorker : MatrixWorker {
  DeterminantWorker(Workspace& space, const MatrixStep& step) : lu(space, step.sizes.rows), kind(step.kind) {}

  bool operator()(const Buffers& one) {
    lu.factor(one.input<T>(0));
    T& out = *one.output<T>();
    if (kind == MatrixStep::Kind::Determinant) {
      out = lu.determinant().value();
    } else if (lu.isSingular()) {
      out = -std::numeric_limits<RealOf<T>>::infinity();
    } else {
      const auto [unit, fraction, exponent] = lu.determinant();
      out = static_cast<RealOf<T>>(std::log(2 * fraction) + (exponent - 1) * std::numbers::ln2);
      if constexpr (isComplex<T>) out.imag(std::arg(unit));
      return kind == MatrixStep::Kind::LogAbsDeterminant || isComplex<T> || std::real(unit) > 0;
    }
    return true;
  }

  LuFactors<T> lu;
  MatrixStep::Kind kind;
};

template <class T>
struct LogDeterminantWorker : DeterminantWorker<T> {
  static constexpr std::string_view flaw = "has a negative determinant, which only logAbsDet takes";

  using DeterminantWorker<T>::DeterminantWorker;
};

}  // namespace dodiff::detail
