// Cholesky's factor, solves and determinants, unblocked, on row-major matrices. A matrix is refused by the
// same tests as in linalg/src/lapack/factorizations.cpp, which explains them.

#include "c_source/c_steps.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

constexpr const char* eliminationHelpers = R"(
static double @margin(ptrdiff_t terms) {
  return 2 + sqrt((double)terms) / 4;
}

/* Whether a row of the inverse of l shows that a is positive definite by more than rounding. */
static bool @is_clear(const $T* a, const $T* l, ptrdiff_t n, ptrdiff_t row, double* x) {
  double squares = 0;
  for (ptrdiff_t j = row; j >= 0; --j) {
    double rest = j == row;
    for (ptrdiff_t i = j + 1; i <= row; ++i) rest -= x[i] * l[i * n + j];
    x[j] = rest / l[j * n + j];
    const double scaled = x[j] * sqrt(a[j * n + j]);
    squares += scaled * scaled;
  }
  return @margin(row) * $EPSILON * squares < 1;
}

/* Of the symmetric part of a. */
static bool @cholesky(const $T* a, ptrdiff_t n, $T* l, double* x) {
  ptrdiff_t weakest = 0;
  for (ptrdiff_t i = 0; i < n; ++i) {
    for (ptrdiff_t j = 0; j <= i; ++j) {
      const $T own = a[i * n + j], mirrored = a[j * n + i];
      $T rest = own == mirrored ? own : own / 2 + mirrored / 2;
      for (ptrdiff_t k = 0; k < j; ++k) rest -= l[i * n + k] * l[j * n + k];
      if (j == i && !(rest > 0)) return false;
      l[i * n + j] = j == i ? sqrt$f(rest) : rest / l[j * n + j];
    }
    for (ptrdiff_t j = i + 1; j < n; ++j) l[i * n + j] = 0;
    const ptrdiff_t own = i * (n + 1), least = weakest * (n + 1);
    if (l[own] / sqrt$f(a[own]) < l[least] / sqrt$f(a[least])) weakest = i;
  }
  return @is_clear(a, l, n, weakest, x) && @is_clear(a, l, n, n - 1, x);
}

static void @swap_rows($T* x, ptrdiff_t width, ptrdiff_t first, ptrdiff_t second) {
  for (ptrdiff_t j = 0; j < width; ++j) {
    const $T kept = x[first * width + j];
    x[first * width + j] = x[second * width + j];
    x[second * width + j] = kept;
  }
}

/* P A = L U, by partial pivoting, for a matrix of m by n. */
static void @factor(const $T* a, ptrdiff_t m, ptrdiff_t n, $T* lu, int32_t* pivots) {
  for (ptrdiff_t i = 0; i < m * n; ++i) lu[i] = a[i];
  for (ptrdiff_t k = 0; k < m && k < n; ++k) {
    ptrdiff_t pivot = k;
    for (ptrdiff_t i = k + 1; i < m; ++i) {
      if (fabs$f(lu[i * n + k]) > fabs$f(lu[pivot * n + k])) pivot = i;
    }
    pivots[k] = (int32_t)pivot;
    @swap_rows(lu, n, k, pivot);
    for (ptrdiff_t i = k + 1; i < m && lu[k * n + k] != 0; ++i) {
      const $T factor = lu[i * n + k] /= lu[k * n + k];
      for (ptrdiff_t j = k + 1; j < n; ++j) lu[i * n + j] -= factor * lu[k * n + j];
    }
  }
}

/* Whether pivot k is no more than the rounding of the steps that gave it. */
static bool @is_rounding(const $T* lu, ptrdiff_t n, ptrdiff_t k, double* x) {
  double* y = x + n;
  long double squares = 0;
  for (ptrdiff_t j = k; j >= 0; --j) {
    long double ofX = 0, ofY = 0, xSquares = 0, ySquares = 0;
    for (ptrdiff_t i = j + 1; i <= k; ++i) {
      const long double xTerm = (long double)lu[j * n + i] * x[i], yTerm = (long double)lu[i * n + j] * y[i];
      ofX -= xTerm;
      ofY -= yTerm;
      xSquares += xTerm * xTerm;
      ySquares += yTerm * yTerm;
    }
    x[j] = j == k ? 1 : (double)(ofX / lu[j * n + j]);
    y[j] = j == k ? 1 : (double)ofY;
    squares += (xSquares + ofX * ofX) * (ySquares + ofY * ofY);
  }
  return fabs(lu[k * n + k]) <= @margin(k) * $EPSILON * sqrtl(squares);
}

static bool @is_singular(const $T* lu, ptrdiff_t n, double* x) {
  ptrdiff_t weakest = 0;
  double weakestShare = 1;
  for (ptrdiff_t k = 0; k < n; ++k) {
    double cancelled = 0, largest = 0;
    for (ptrdiff_t j = 0; j < k; ++j) {
      cancelled += fabs(lu[k * n + j]) * fabs(lu[j * n + k]);
      largest = fmax(largest, fabs(lu[j * n + k]));
    }
    const double pivot = fabs(lu[k * n + k]);
    if (pivot <= 2 * $EPSILON * cancelled) return true;
    if (pivot < weakestShare * largest) {
      weakest = k;
      weakestShare = pivot / largest;
    }
  }
  return weakestShare < cbrt($EPSILON) && (@is_rounding(lu, n, weakest, x) || @is_rounding(lu, n, n - 1, x));
}

/* Replaces x with the solution of T y = x, where element (i, k) of the triangle T is t[i * down + k * across]. */
static void @substitute(const $T* t, ptrdiff_t n, ptrdiff_t down, ptrdiff_t across, bool isLower, bool isUnit,
    $T* x, ptrdiff_t width) {
  for (ptrdiff_t done = 0; done < n; ++done) {
    const ptrdiff_t i = isLower ? done : n - 1 - done;
    for (ptrdiff_t k = isLower ? 0 : i + 1; k < (isLower ? i : n); ++k) {
      const $T factor = t[i * down + k * across];
      for (ptrdiff_t j = 0; j < width; ++j) x[i * width + j] -= factor * x[k * width + j];
    }
    for (ptrdiff_t j = 0; j < width && !isUnit; ++j) x[i * width + j] /= t[i * (down + across)];
  }
}

static void @solve(const $T* lu, const int32_t* pivots, ptrdiff_t n, $T* x, ptrdiff_t width) {
  for (ptrdiff_t k = 0; k < n; ++k) @swap_rows(x, width, k, pivots[k]);
  @substitute(lu, n, n, 1, true, true, x, width);
  @substitute(lu, n, n, 1, false, false, x, width);
}

/* The determinant is the result times 2 to the exponent, which cannot overflow on the way. */
static double @determinant(const $T* lu, const int32_t* pivots, ptrdiff_t n, int* exponent) {
  double fraction = 0.5;
  *exponent = 1;
  for (ptrdiff_t k = 0; k < n; ++k) {
    int shift = 0;
    if (lu[k * n + k] == 0) return 0;
    fraction = frexp(fraction * (pivots[k] == k ? lu[k * n + k] : -lu[k * n + k]), &shift);
    *exponent += shift;
  }
  return fraction;
}

/* The determinant times the inverse. A pivot of 0 becomes one that is lost in the rounding of the matrix. */
static void @adjugate($T* lu, const int32_t* pivots, ptrdiff_t n, $T* y) {
  $T largest = 0;
  for (ptrdiff_t i = 0; i < n * n; ++i) {
    largest = fmax$f(largest, fabs$f(lu[i]));
    y[i] = i % (n + 1) == 0;
  }
  const $T tiny = fmax$f($TINY, exp2$f(logb$f(largest)) * $EPSILON / 4);
  for (ptrdiff_t k = 0; k < n; ++k) {
    if (lu[k * n + k] == 0) lu[k * n + k] = tiny;
  }
  int exponent;
  const double fraction = @determinant(lu, pivots, n, &exponent);
  @solve(lu, pivots, n, y, n);
  for (ptrdiff_t i = 0; i < n * n; ++i) y[i] = ($T)ldexp(fraction * y[i], exponent);
})";

constexpr const char* solveText = R"(
@factor(a, n, n, lu, pivots);
if (@is_singular(lu, n, vectors)) return $SINGULAR;
for (ptrdiff_t i = 0; i < n * width; ++i) y0[i] = b[i];
@solve(lu, pivots, n, y0, width);)";

constexpr const char* luText = R"(
@factor(a, n, width, y0, pivots);
for (ptrdiff_t k = 0; k < n && k < width; ++k) {
  const int64_t kept = y1[k];
  y1[k] = y1[pivots[k]];
  y1[pivots[k]] = kept;
})";

constexpr const char* triangularSolveText = R"(
for (ptrdiff_t k = 0; k < n && !isUnit; ++k) {
  if (a[k * n + k] == 0) return $SINGULAR;
}
for (ptrdiff_t i = 0; i < n * width; ++i) y0[i] = b[i];
@substitute(a, n, isAdjoint ? 1 : n, isAdjoint ? n : 1, isLower != isAdjoint, isUnit, y0, width);)";

constexpr const char* determinantText = R"(
int exponent;
@factor(a, n, n, lu, pivots);
const double fraction = @determinant(lu, pivots, n, &exponent);
*y0 = ($T)ldexp(fraction, exponent);)";

constexpr const char* logDeterminantText = R"(
int exponent = 0;
@factor(a, n, n, lu, pivots);
const double fraction = @is_singular(lu, n, vectors) ? 0 : @determinant(lu, pivots, n, &exponent);
if (fraction < 0 && !isOfSize) return $NEGATIVE_DETERMINANT;
*y0 = fraction == 0 ? -INFINITY : ($T)(log(2 * fabs(fraction)) + (exponent - 1) * log(2.0));)";

/// What is done to one matrix `a`, and `b` if there is one, into y0.
CCode oneMatrixInC(const MatrixStep& matrices) {
  const std::int64_t n = matrices.sizes.rows;
  const auto [isLower, isAdjoint, isUnit] = matrices.triangle;
  const auto by = [&](const char* text) {
    return CCode{.type = matrices.type,
                 .text = text,
                 .sizes = {{"n", n},
                           {"width", matrices.sizes.lastColumns},
                           {"isLower", isLower},
                           {"isAdjoint", isAdjoint},
                           {"isUnit", isUnit},
                           {"isOfSize", matrices.kind == MatrixStep::Kind::LogAbsDeterminant}},
                 .scratch = {{"lu", "$T", matrices.kind == MatrixStep::Kind::Lu ? 0 : n * n},
                             {"pivots", "int32_t", n},
                             {"vectors", "double", 2 * n}},
                 .helpers = eliminationHelpers};
  };
  switch (matrices.kind) {
    using enum MatrixStep::Kind;
    case Cholesky:
      return by("if (!@cholesky(a, n, y0, vectors)) return $NOT_POSITIVE_DEFINITE;");
    case Lu:
      return by(luText);
    case Solve:
      return by(solveText);
    case TriangularSolve:
      return by(triangularSolveText);
    case Adjugate:
      return by("@factor(a, n, n, lu, pivots);\n@adjugate(lu, pivots, n, y0);");
    case Determinant:
      return by(determinantText);
    case LogDeterminant:
    case LogAbsDeterminant:
      return by(logDeterminantText);
    case Qr:
    case CompleteQr:
    case Eigh:
    case Svd:
      break;
  }
  return orthogonalFactorsInC(matrices);
}

}  // namespace

CCode cCodeOf(const MatrixStep& matrices, const CStep& step) {
  const std::int64_t elements = matrices.sizes.rows * matrices.sizes.columns;
  if (positionCount(matrices.batch) == 0 || matrices.isIdle()) return {matrices.type, ""};

  const CLoops loops(matrices.batch, 'm');
  std::string text = fmt::format("ptrdiff_t matrix = -1;\n{}++matrix;\nconst $T* a = in0 + ({});\n",
                                 loops.open(), loops.offset(0));
  if (step.inputs.size() == 2) text += fmt::format("const $T* b = in1 + ({});\n", loops.offset(1));
  std::string spoiled;
  for (std::size_t i = 0; i < matrices.outputBytes.size(); ++i) {
    const bool arePlaces = matrices.kind == MatrixStep::Kind::Lu && i == 1;
    const DataType type = arePlaces ? DataType::Int64 : matrices.type;
    const std::size_t count = matrices.outputBytes[i] / sizeOf(type);
    text += fmt::format("{2}* y{0} = out{0} + matrix * {1};\n", i, count, cTypeOf(type));
    (arePlaces ? text : spoiled) += fmt::format("for (ptrdiff_t i = 0; i < {1}; ++i) y{0}[i] = {2};\n", i,
                                                count, arePlaces ? "i" : "NAN");
  }

  CCode code = oneMatrixInC(matrices);
  if (matrices.kind != MatrixStep::Kind::TriangularSolve) {
    code.text = fmt::format(
        "bool isFinite = true;\nfor (ptrdiff_t i = 0; i < {}; ++i) isFinite = isFinite && isfinite(a[i]);\n"
        "if (isFinite) {{\n{}\n}} else {{\n{}}}",
        elements, code.text, spoiled);
  }
  code.text = text + code.text + "\n" + loops.close();
  return code;
}

}  // namespace dodiff::detail
