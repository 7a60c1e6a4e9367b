// The arithmetic follows TensorFlow's step by step, since the order of roundings decides some codes.

#include <limits>

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/quantized.hpp"

#include "autodiff/attributes.hpp"
#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/required.hpp"
#include "autodiff/rule_ops.hpp"

namespace dodiff {

using namespace detail;

namespace {

constexpr int steps = 255;

int lowestCode(DataType type) { return type == DataType::Int8 ? std::numeric_limits<std::int8_t>::min() : 0; }

/// As std::round, where `round` takes a half to the even number.
SDVariable roundAway(In x) { return where(abs(x - round(x)) == 0.5, x + 0.5 * sign(x), round(x)); }

using Range = QuantizedRange;

/// Scalars of one type, which must be in order when they are run.
Range rangeOf(In low, In high, DataType type) {
  for (const Input& bound : {Input(low, "min"), Input(high, "max")}) {
    bound.requireType(TypeSet::of(type));
    bound.requireRank(0);
  }
  const SDVariable finiteHigh = required(high, isFinite(high), "must be finite");
  return {
      required(low, logicalAnd(low <= finiteHigh, isFinite(low)), "must be finite, and at most the maximum"),
      finiteHigh};
}

void checkMode(QuantizeMode mode, bool narrowRange) {
  requireEnumerator("QuantizeMode", mode, QuantizeMode::Scaled);
  if (narrowRange && mode != QuantizeMode::Scaled) fail("narrowRange is for QuantizeMode::Scaled alone");
}

/// Takes in 0, and is at least a hundredth of its larger end, or of 1, wide.
Range widened(const Range& range) {
  const SDVariable low = minimum(range.min, 0);
  const SDVariable least = maximum(1, maximum(abs(range.min), abs(range.max))) * 0.01;
  return {low, maximum(0, maximum(range.max, low + least))};
}

/// Codes for each unit of the range. The quotient is taken in double precision.
SDVariable codesPerUnit(const Range& range) {
  return cast(steps / cast(range.max - range.min, DataType::Float64), DataType::Float32);
}

Quantized scaled(In x, const Range& range, int lowest, int highest) {
  const auto factorFor = [](int code, In end) {
    return where(code * end > 0, code / end, std::numeric_limits<float>::max());
  };
  const SDVariable factor = minimum(factorFor(lowest, range.min), factorFor(highest, range.max));
  const Range reached{lowest / factor, highest / factor};
  return {roundAway(clip(x, reached.min, reached.max) * factor), reached.min, reached.max};
}

/// The values that fake quantisation rounds to. Its range is nudged so that 0 is one of them.
struct Grid {
  Grid(const Range& range, const FakeQuantAttrs& attrs) {
    if (attrs.bits < 2 || attrs.bits > 16) fail("bits must be from 2 to 16, not {}", attrs.bits);
    const int lowest = attrs.narrowRange ? 1 : 0;
    const int highest = (1 << attrs.bits) - 1;
    unit = (range.max - range.min) / (highest - lowest);
    factor = (highest - lowest) / (range.max - range.min);
    const SDVariable zeroCode = roundAway(clip(lowest - chainOver(range.min, unit), lowest, highest));
    nudged = {(lowest - zeroCode) * unit, (highest - zeroCode) * unit};
  }

  SDVariable unit, factor;
  Range nudged;
};

}  // namespace

Quantized quantize(const Argument& x, In minRange, In maxRange, DataType type, const QuantizeAttrs& attrs) {
  return build("quantize", x, [&] {
    Input(x).requireType(TypeSet::of(DataType::Float32));
    if (type != DataType::Int8 && type != DataType::UInt8) fail("codes must be Int8 or UInt8, not {}", type);
    checkMode(attrs.mode, attrs.narrowRange);
    const Range range = widened(rangeOf(minRange, maxRange, x.dataType()));
    const int lowest = lowestCode(type);
    Quantized result{{}, range.min, range.max};
    if (attrs.mode == QuantizeMode::Scaled) {
      result = scaled(x, range, lowest + (attrs.narrowRange ? 1 : 0), lowest + steps);
    } else if (attrs.mode == QuantizeMode::MinFirst) {
      const SDVariable factor = codesPerUnit(range);
      result.output = roundAway(x * factor) - (roundAway(range.min * factor) - lowest);
    } else {
      const SDVariable above = (clip(x, range.min, range.max) - range.min) * codesPerUnit(range);
      result.output = lowest == 0 ? above + 0.5 : roundAway(above + lowest);
    }
    result.output = cast(result.output, type);  // which truncates and saturates
    return result;
  });
}

SDVariable dequantize(const Argument& codes, In minRange, In maxRange, const QuantizeAttrs& attrs) {
  return build("dequantize", codes, [&] {
    Input(codes, "codes").requireType(types::byte);
    checkMode(attrs.mode, attrs.narrowRange);
    const auto [low, high] = rangeOf(minRange, maxRange, DataType::Float32);
    const int lowest = lowestCode(codes.dataType());
    const SDVariable x = cast(codes, DataType::Float32);
    if (attrs.mode == QuantizeMode::Scaled) {
      const SDVariable unit = high / (lowest + steps);
      return x * (lowest == 0 ? unit : maximum(low / (lowest + (attrs.narrowRange ? 1 : 0)), unit));
    }
    const SDVariable unit = (high - low) / steps;
    if (attrs.mode == QuantizeMode::MinCombined) return (x - lowest) * unit + low;
    return (where(unit == 0, low, roundAway(low / unit) * unit) - lowest * unit) + x * unit;
  });
}

QuantizedRange nudgedRange(const Argument& min, In max, const FakeQuantAttrs& attrs) {
  return build("nudgedRange", min, [&] {
    Input(min).requireType(types::floating);
    return Grid(rangeOf(min, max, min.dataType()), attrs).nudged;
  });
}

SDVariable fakeQuantWithMinMaxVars(const Argument& x, In min, In max, const FakeQuantAttrs& attrs) {
  return build("fakeQuantWithMinMaxVars", x, [&] {
    Input(x).requireType(types::floating);
    const Range range = rangeOf(min, max, x.dataType());
    const auto [unit, factor, nudged] = Grid(range, attrs);
    const SDVariable codes = (clip(x, nudged.min, nudged.max) - nudged.min) / unit;
    const SDVariable rounded = floor(codes - floor(0.5 - nudged.min * factor) + 0.5) * unit;

    // The gradient goes to x inside the nudged range, and to the bounds outside it.
    const SDVariable isEmpty = range.min == range.max;
    const auto beyond = [&](In outside) { return logicalAnd(outside, logicalNot(isEmpty)); };
    return straightThrough(where(isEmpty, 0, rounded), where(beyond(x < nudged.min), range.min,
                                                             where(beyond(x > nudged.max), range.max, x)));
  });
}

}  // namespace dodiff
