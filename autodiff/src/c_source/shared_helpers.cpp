// The C functions that several steps call, and those that formulas call by a name that starts "dodiff_".

#include "c_source/c_file.hpp"

namespace dodiff::detail {

std::string_view sharedHelpers() {
  return R"(
static inline $Bits @bits($T x) {
  $Bits bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

static inline $T @from_bits($Bits bits) {
  $T x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

/* An index as a number from 0, or -1 if it is out of range. A negative one counts from the end. */
static inline ptrdiff_t @index(int64_t index, int64_t size) {
  return index < -size || index >= size ? -1 : (ptrdiff_t)(index < 0 ? index + size : index);
}

/* The order of sorting, in which NaN is the largest. */
static inline bool @less($T a, $T b) {
  return a < b || (isnan((double)b) && !isnan((double)a));
}

/* The finaliser of SplitMix64. */
static inline uint64_t @mix_bits(uint64_t bits) {
  bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
  return bits ^ bits >> 31;
}

/* The moments of some runs of x, by the shifted-data algorithm. Of x * m[0], the mean is m[1] + m[2] and the
   variance m[3]. Doubles take a second pass from the mean, and are scaled if their squares leave the range. */
static void @moments(const $T* x, ptrdiff_t lines, ptrdiff_t pitch, ptrdiff_t run, bool centred, double* m) {
  const bool isDouble = sizeof($T) != sizeof(float);
  const double count = (double)lines * (double)run;
  for (double scale = 1;;) {
    double shift = centred ? x[0] * scale : 0, rest = 0, variance = 0;
    for (int pass = 0; pass < (isDouble && centred ? 2 : 1); ++pass) {
      double sum = 0, squares = 0;
      shift += rest;
      for (ptrdiff_t line = 0; line < lines; ++line) {
        for (ptrdiff_t i = 0; i < run; ++i) {
          const double difference = x[line * pitch + i] * scale - shift;
          sum += difference;
          squares += difference * difference;
        }
      }
      rest = centred ? sum / count : 0;
      variance = squares / count - rest * rest;
      if (variance < 0) variance = 0;
    }
    m[0] = scale;
    m[1] = shift;
    m[2] = rest;
    m[3] = variance;
    const bool isTiny = variance < 0x1p-900 && fabs(shift) < 0x1p-300;
    if (!isDouble || scale != 1 || (isfinite(variance) && !isTiny)) break;
    scale = isTiny ? 0x1p600 : 0x1p-600;
  }
}

/* The Bernoulli number B(2 i + 2). */
static long double @bernoulli(int i) {
  static const long double numbers[8] = {1.0L / 6, -1.0L / 30, 1.0L / 42, -1.0L / 30,
      5.0L / 66, -691.0L / 2730, 7.0L / 6, -3617.0L / 510};
  return numbers[i];
}

/* log gamma(a + z), for a of 1 or 2, where it is 0. It is the difference between Stirling's series at 16 + z
   and at 16, stepped down by the recurrence. Each term goes to 0 with z, so no digits are lost near there. */
static long double @log_gamma_from(int a, long double z) {
  const long double ratio = log1pl(z / 16);
  long double sum = 15.5L * ratio + z * (logl(16 + z) - 1), power = 16;
  for (int i = 0; i < 8; ++i, power *= 256) {
    sum += @bernoulli(i) / ((2 * i + 1) * (2 * i + 2) * power) * expm1l(-(2 * i + 1) * ratio);
  }
  for (int k = a; k < 16; ++k) sum -= log1pl(z / k);
  return sum;
}

/* The C library's lgamma writes to a global. */
static $T @dodiff_lgamma($T argument) {
  const long double x = argument, pi = 3.14159265358979323846264338327950288L;
  if (isnan(x)) return argument;
  if (isinf(x) || (x <= 0 && x == floorl(x))) return INFINITY;
  if (x >= 1.5L) return ($T)@log_gamma_from(2, x - 2);
  if (x >= 0.5L) return ($T)@log_gamma_from(1, x - 1);
  if (x > -0.5L) return ($T)(@log_gamma_from(1, x) - logl(fabsl(x)));
  return ($T)(logl(pi / fabsl(sinl(pi * (x - roundl(x))))) - @log_gamma_from(1, -x));
}

static $T @dodiff_cbrt($T x) {
  return ($T)cbrtl(x);
}

static $T @dodiff_tgamma($T x) {
  return ($T)tgammal(x);
}

/* For x > 0: steps up by the recurrence until the asymptotic series holds. */
static long double @positive_polygamma(int n, long double x) {
  long double sum = 0;
  for (; x < 16 + 2 * n; ++x) sum += powl(x, -n - 1);
  sum += (n == 0 ? -logl(x) : powl(x, -n) / n) + powl(x, -n - 1) / 2;
  long double factor = (n + 1) * powl(x, -n - 2) / 2;
  for (int k = 2; k <= 16; k += 2) {
    sum += @bernoulli(k / 2 - 1) * factor;
    factor *= (long double)(n + k) * (n + k + 1) / ((k + 1) * (k + 2) * x * x);
  }
  return (n % 2 == 0 ? -sum : sum) * tgammal(n + 1.0L);
}

static $T @dodiff_polygamma($T order, $T argument) {
  if (!(order >= 0 && order <= 1000)) return NAN;
  const int n = (int)order, parity = n % 2 == 0 ? 1 : -1;
  const long double x = argument, above = ceill(x) - x;
  if (x > 0) return ($T)@positive_polygamma(n, x);
  if (x == 0) return parity == 1 && !signbit(x) ? -INFINITY : INFINITY;
  if (above == 0) return parity == 1 ? NAN : INFINITY;
  if (isnan(above)) return NAN;
  /* The reflection formula, with its periodic term taken between 0 and 1. */
  const long double mirrored = @positive_polygamma(n, 1 - x) - @positive_polygamma(n, above);
  return ($T)(parity * mirrored + @positive_polygamma(n, x - floorl(x)));
})";
}

}  // namespace dodiff::detail
