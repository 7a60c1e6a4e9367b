#include "whole_numbers.hpp"

#include <bit>
#include <cmath>

#include "rearranging.hpp"

namespace dodiff::detail::interchange {

SDVariable wholePower(N n, In x, In exponent) {
  const std::optional<double> known = n.knownNumber(exponent);
  const int bits =
      known && std::abs(*known) < 0x1p53
          ? std::max(1, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(std::abs(*known)))))
          : static_cast<int>(8 * sizeOf(exponent.dataType()));
  SDVariable left = as(exponent, DataType::Int64);
  SDVariable factor = as(x, DataType::Int64);
  SDVariable power = onesLike(factor);
  for (int bit = 0; bit < bits; ++bit) {
    power = where(mod(left, 2) == 1, power * factor, power);
    factor = square(factor);
    left = left / 2;
  }
  if (known.value_or(-1) >= 0) return as(power, x.dataType());
  const SDVariable isInverse = as(exponent, DataType::Int64) < 0;
  const SDVariable base = as(x, DataType::Int64);
  const SDVariable divisor = where(isInverse, where(logicalOr(base > 1, base < -1), 2, power), 1);
  return as(where(isInverse, 1 / divisor, power), x.dataType());
}

SDVariable meanOfAny(const Argument& x, const Axes& axes, const ReduceAttrs& attrs) {
  if (!types::integer.has(x.dataType())) return mean(x, axes, attrs);
  Sizes sizes;
  for (const int axis : axes) sizes.emplace_back(x, axis);
  const SDVariable count = valueOf(x.sameDiff(), most(productOf(sizes), 1));
  const SDVariable terms = as(x, DataType::Int64);
  const SDVariable shares = terms / count;
  const SDVariable rests = sum(terms - shares * count, axes, attrs);
  const SDVariable whole = sum(shares, axes, attrs) + rests / count;
  const SDVariable rest = rests - rests / count * count;
  return as(whole + where(sign(rest) == -sign(whole), sign(rest), 0), x.dataType());
}

Size rangeLength(N n, bool inOwnType) {
  const Size start = n.size(0);
  const Size limit = n.size(1);
  const Size step = n.size(2);
  if (step.is(0)) fail("its step is 0");
  if (n[0].dataType() == DataType::Int64 && start.number() && limit.number()) {
    const std::int64_t first = n.constantInteger(0);
    const std::int64_t last = n.constantInteger(1);
    return Size(static_cast<long double>(last) - static_cast<long double>(first)) / step;
  }
  if (!inOwnType || n[0].dataType() != DataType::Float32) return (limit - start) / step;
  return Size::apply("single", {Size::apply("single", {limit - start}) / step});
}

}  // namespace dodiff::detail::interchange
