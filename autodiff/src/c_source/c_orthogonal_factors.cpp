// QR by Householder reflections, with LAPACK's signs; eigenvalues and singular values by Jacobi rotations,
// which are short and accurate, but slower than LAPACK on large matrices. All work in double precision, on a
// copy that is scaled so that no square leaves the range.

#include "c_source/c_steps.hpp"

namespace dodiff::detail {
namespace {

constexpr const char* orthogonalHelpers = R"(
/* The exponent of the largest element. */
static int @exponent(const $T* a, ptrdiff_t count) {
  double largest = 0;
  int exponent = 0;
  for (ptrdiff_t i = 0; i < count; ++i) largest = fmax(largest, fabs(a[i]));
  frexp(largest, &exponent);
  return exponent;
}

static double @dot(const double* x, const double* y, ptrdiff_t count) {
  double sum = 0;
  for (ptrdiff_t i = 0; i < count; ++i) sum += x[i] * y[i];
  return sum;
}

/* Applies I - tau v v' to x. The first element of v counts as 1. */
static void @reflect(const double* v, double tau, double* x, ptrdiff_t count) {
  const double along = tau * (x[0] + @dot(v + 1, x + 1, count - 1));
  x[0] -= along;
  for (ptrdiff_t i = 1; i < count; ++i) x[i] -= along * v[i];
}

/* Turns x into a reflection's v, with what that makes of x as its first element. Returns its tau. */
static double @reflection(double* x, ptrdiff_t count) {
  double rest = 0;
  for (ptrdiff_t i = 1; i < count; ++i) rest = hypot(rest, x[i]);
  if (rest == 0) return 0;
  const double first = x[0], image = -copysign(hypot(first, rest), first);
  for (ptrdiff_t i = 1; i < count; ++i) x[i] /= first - image;
  x[0] = image;
  return (image - first) / image;
}

/* The tangent of the least angle that makes [[first, both], [both, second]] diagonal. */
static double @tangent(double first, double second, double both) {
  const double cotangent = (second - first) / (2 * both);
  return copysign(1, cotangent) / (fabs(cotangent) + hypot(1, cotangent));
}

static void @rotate(double* x, double* y, ptrdiff_t count, ptrdiff_t step, double tangent) {
  const double cosine = 1 / hypot(1, tangent), sine = tangent * cosine;
  for (ptrdiff_t i = 0; i < count * step; i += step) {
    const double first = x[i], second = y[i];
    x[i] = cosine * first - sine * second;
    y[i] = sine * first + cosine * second;
  }
}

/* Makes s diagonal, and turns the rows of v with it. */
static bool @diagonalize(double* s, double* v, ptrdiff_t n) {
  for (int sweep = 0; sweep < 100; ++sweep) {
    bool isDone = true;
    for (ptrdiff_t p = 0; p < n; ++p) {
      for (ptrdiff_t q = p + 1; q < n; ++q) {
        const double first = s[p * n + p], second = s[q * n + q], both = s[p * n + q];
        if (fabs(both) <= DBL_MIN + DBL_EPSILON / 2 * sqrt(fabs(first)) * sqrt(fabs(second))) continue;
        const double tangent = @tangent(first, second, both);
        @rotate(s + p * n, s + q * n, n, 1, tangent);
        @rotate(s + p, s + q, n, n, tangent);
        @rotate(v + p * n, v + q * n, n, 1, tangent);
        s[p * n + p] = first - tangent * both;
        s[q * n + q] = second + tangent * both;
        s[p * n + q] = s[q * n + p] = 0;
        isDone = false;
      }
    }
    if (isDone) return true;
  }
  return false;
}

/* Makes the k rows of u orthogonal, and turns those of v with them. A row below 2^-450 counts as zeros. */
static bool @orthogonalize(double* u, double* v, ptrdiff_t k, ptrdiff_t length) {
  const double tolerance = DBL_EPSILON * (1 + sqrt((double)length));
  for (int sweep = 0; sweep < 100; ++sweep) {
    bool isDone = true;
    for (ptrdiff_t p = 0; p < k; ++p) {
      for (ptrdiff_t q = p + 1; q < k; ++q) {
        double* x = u + p * length;
        double* y = u + q * length;
        const double first = @dot(x, x, length), second = @dot(y, y, length), both = @dot(x, y, length);
        if (fmin(first, second) < 0x1p-900 || fabs(both) <= tolerance * sqrt(first) * sqrt(second)) continue;
        const double tangent = @tangent(first, second, both);
        @rotate(x, y, length, 1, tangent);
        @rotate(v + p * k, v + q * k, k, 1, tangent);
        isDone = false;
      }
    }
    if (isDone) return true;
  }
  return false;
}

/* Fills a row of zeros with a unit vector that is orthogonal to the other rows. It starts from the axis that
   they cover least. */
static void @complete(double* u, ptrdiff_t k, ptrdiff_t length, ptrdiff_t row) {
  double* x = u + row * length;
  double least = INFINITY;
  ptrdiff_t axis = 0;
  for (ptrdiff_t i = 0; i < length; ++i) {
    double covered = 0;
    for (ptrdiff_t j = 0; j < k; ++j) covered += u[j * length + i] * u[j * length + i];
    if (covered < least) axis = i;
    least = fmin(least, covered);
  }
  x[axis] = 1;
  for (ptrdiff_t j = 0; j < 2 * k; ++j) {
    const double* other = u + j % k * length;
    const double along = other == x ? 0 : @dot(x, other, length);
    for (ptrdiff_t i = 0; i < length; ++i) x[i] -= along * other[i];
  }
  const double norm = sqrt(@dot(x, x, length));
  for (ptrdiff_t i = 0; i < length; ++i) x[i] /= norm;
}

/* How many values come before one, in ascending order. */
static ptrdiff_t @rank(const double* values, ptrdiff_t count, ptrdiff_t step, ptrdiff_t own) {
  ptrdiff_t rank = 0;
  for (ptrdiff_t i = 0; i < count; ++i) {
    rank += i < own ? values[i * step] <= values[own * step] : values[i * step] < values[own * step];
  }
  return rank;
})";

/// The copy is by columns.
constexpr const char* qrText = R"(
const int exponent = @exponent(a, m * n);
for (ptrdiff_t i = 0; i < m * n; ++i) copy[i % n * m + i / n] = ldexp(a[i], -exponent);
for (ptrdiff_t j = 0; j < k; ++j) {
  values[j] = @reflection(copy + j * m + j, m - j);
  for (ptrdiff_t other = j + 1; other < n; ++other) @reflect(copy + j * m + j, values[j], copy + other * m + j, m - j);
}
for (ptrdiff_t i = 0; i < width; ++i) {
  for (ptrdiff_t j = 0; j < n; ++j) y1[i * n + j] = j < i ? 0 : ($T)ldexp(copy[j * m + i], exponent);
  for (ptrdiff_t row = 0; row < m; ++row) column[row] = row == i;
  for (ptrdiff_t j = i < k ? i : k - 1; j >= 0; --j) @reflect(copy + j * m + j, values[j], column + j, m - j);
  for (ptrdiff_t row = 0; row < m; ++row) y0[row * width + i] = ($T)column[row];
})";

constexpr const char* eighText = R"(
const int exponent = @exponent(a, n * n);
for (ptrdiff_t i = 0; i < n * n; ++i) {
  copy[i] = (ldexp(a[i], -exponent) + ldexp(a[i % n * n + i / n], -exponent)) / 2;
  turns[i] = i % (n + 1) == 0;
}
if (!@diagonalize(copy, turns, n)) return $NO_CONVERGENCE;
for (ptrdiff_t j = 0; j < n; ++j) {
  const ptrdiff_t place = @rank(copy, n, n + 1, j);
  y0[place] = ($T)ldexp(copy[j * n + j], exponent);
  for (ptrdiff_t i = 0; i < n; ++i) y1[i * n + place] = ($T)turns[j * n + i];
})";

/// The rows of the copy are the columns of a tall matrix, or the rows of a wide one.
constexpr const char* svdText = R"(
const int exponent = @exponent(a, m * n);
const bool isTall = m >= n;
const ptrdiff_t length = isTall ? m : n;
for (ptrdiff_t i = 0; i < m * n; ++i) copy[isTall ? i % n * m + i / n : i] = ldexp(a[i], -exponent);
for (ptrdiff_t i = 0; i < k * k; ++i) turns[i] = i % (k + 1) == 0;
if (!@orthogonalize(copy, turns, k, length)) return $NO_CONVERGENCE;
for (ptrdiff_t j = 0; j < k; ++j) {
  double* row = copy + j * length;
  const double squares = @dot(row, row, length);
  values[j] = squares < 0x1p-900 ? 0 : sqrt(squares);
  for (ptrdiff_t i = 0; i < length; ++i) row[i] = values[j] == 0 ? 0 : row[i] / values[j];
}
for (ptrdiff_t j = 0; j < k; ++j) {
  const ptrdiff_t place = k - 1 - @rank(values, k, 1, j);
  if (values[j] == 0) @complete(copy, k, length, j);
  y1[place] = ($T)ldexp(values[j], exponent);
  for (ptrdiff_t i = 0; i < m; ++i) y0[i * k + place] = ($T)(isTall ? copy : turns)[j * m + i];
  for (ptrdiff_t i = 0; i < n; ++i) y2[place * n + i] = ($T)(isTall ? turns : copy)[j * n + i];
})";

}  // namespace

CCode orthogonalFactorsInC(const MatrixStep& matrices) {
  const std::int64_t m = matrices.sizes.rows;
  const std::int64_t n = matrices.sizes.columns;
  const std::int64_t k = std::min(m, n);
  const bool isQr = matrices.kind == MatrixStep::Kind::Qr || matrices.kind == MatrixStep::Kind::CompleteQr;
  return {.type = matrices.type,
          .text = isQr                                      ? qrText
                  : matrices.kind == MatrixStep::Kind::Eigh ? eighText
                                                            : svdText,
          .sizes = {{"m", m}, {"n", n}, {"k", k}, {"width", matrices.widthOfQ()}},
          .scratch = {{"copy", "double", m * n},
                      {"turns", "double", k * k},
                      {"values", "double", k},
                      {"column", "double", m}},
          .helpers = orthogonalHelpers};
}

}  // namespace dodiff::detail
