#include "dodiff/validation/all_close.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>

#include <fmt/ranges.h>

#include "linalg/array/shape_rules.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/errors/fail.hpp"
#include "rounding.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// A long double holds any Int64.
using Number = std::complex<long double>;

template <class T>
Number numberOf(T value) {
  if constexpr (isComplex<T>) {
    return {value.real(), value.imag()};
  } else {
    return static_cast<long double>(value);
  }
}

template <class T>
std::string textOf(T value) {
  if constexpr (isComplex<T>) {
    return fmt::format("{}{:+}i", value.real(), value.imag());
  } else {
    return fmt::format("{}", value);
  }
}

long double sizeOf(Number number) { return std::isfinite(std::abs(number)) ? std::abs(number) : 0; }

long double gapBetween(long double actual, long double expected) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  return std::isfinite(actual - expected) ? std::abs(actual - expected)
                                          : std::numeric_limits<long double>::infinity();
}

template <class T>
long double roundingOf(std::span<const T> expected) {
  long double largest = 0;
  for (const T value : expected) largest = std::max(largest, sizeOf(numberOf(value)));
  return largest * roundingIn(dataTypeOf<T>());
}

template <class T>
Report compare(std::span<const T> actual, std::span<const T> expected, const Shape& shape,
               const Tolerance& tolerance) {
  const long double absolute =
      tolerance.relative || tolerance.absolute ? tolerance.absolute.value_or(0) : roundingOf(expected);
  std::int64_t count = 0;
  std::size_t worst = 0;
  long double worstExcess = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i]) continue;
    const Number ours = numberOf(actual[i]);
    const Number theirs = numberOf(expected[i]);
    const long double gap =
        std::max(gapBetween(ours.real(), theirs.real()), gapBetween(ours.imag(), theirs.imag()));
    const long double excess = gap - absolute - tolerance.relative.value_or(0) * sizeOf(theirs);
    if (excess > 0) ++count;
    if (excess > worstExcess) std::tie(worst, worstExcess) = std::pair(i, excess);
  }
  if (count == 0) return {true, "the arrays are close"};
  return {false, fmt::format("{} of {} elements differ, and most at [{}]: it is {}, not {}", count,
                             actual.size(), fmt::join(indexOf(static_cast<std::int64_t>(worst), shape), ", "),
                             textOf(actual[worst]), textOf(expected[worst]))};
}

}  // namespace

Report allClose(const NDArray& actual, const NDArray& expected, const Tolerance& tolerance) {
  for (const double bound : {tolerance.relative.value_or(0), tolerance.absolute.value_or(0)}) {
    if (!std::isfinite(bound) || bound < 0)
      fail("allClose: a tolerance must be finite and at least 0, not {}", bound);
  }
  if (actual.dataType() != expected.dataType() || actual.shape() != expected.shape()) {
    return {false, fmt::format("the array is {} {}, not {} {}", actual.dataType(), actual.shape(),
                               expected.dataType(), expected.shape())};
  }
  return dispatch(actual.dataType(), [&]<class T>() {
    return compare(actual.values<T>(), expected.values<T>(), actual.shape(), tolerance);
  });
}

}  // namespace dodiff
