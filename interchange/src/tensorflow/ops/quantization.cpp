#include "tensorflow/ops/families.hpp"

namespace dodiff::detail::interchange {
namespace {

SDVariables outputsOf(const Quantized& result) { return {result.output, result.minOutput, result.maxOutput}; }

/// Older graphs give the ends of a range the shape [1].
SDVariable endOfRange(N n, int index) { return reshape(n.setting(index), {}); }

QuantizeAttrs attrsOf(N n) {
  const std::string_view mode = n.choice("mode", {"MIN_COMBINED", "MIN_FIRST", "SCALED"});
  if (mode == "SCALED") return {QuantizeMode::Scaled, n.flag("narrow_range")};
  return {mode == "MIN_FIRST" ? QuantizeMode::MinFirst : QuantizeMode::MinCombined};
}

SDVariables toCodes(N n) {
  if (static_cast<float>(n.number("ensure_minimum_range", 0.01)) != 0.01F)
    fail("attribute \"ensure_minimum_range\" is {}, but only 0.01 is supported",
         n.number("ensure_minimum_range"));
  return outputsOf(
      quantize(n[0], endOfRange(n, 1), endOfRange(n, 2), tensorFlowType(n.integer("T")), attrsOf(n)));
}

SDVariables poolCodes(N n) {
  return outputsOf(quantizedMaxPool(
      n[0], endOfRange(n, 1), endOfRange(n, 2), toInts(n.integers("ksize")), toInts(n.integers("strides")),
      n.choice("padding", {"VALID", "SAME"}) == "SAME" ? Padding::Same : Padding::Valid));
}

SDVariable fake(N n, In low, In high) {
  return fakeQuantWithMinMaxVars(n[0], low, high, {n.axis("num_bits", 8), n.flag("narrow_range")});
}

SDVariable fakeByAttributes(N n) {
  const auto end = [&](const std::string& name, double fallback) {
    return valueOf(n.sameDiff(), n.number(name, fallback), n[0].dataType());
  };
  return fake(n, end("min", -6), end("max", 6));
}

}  // namespace

Table tensorFlowQuantization() {
  return {
      {"QuantizeV2", toCodes,
       "mode round_mode=HALF_AWAY_FROM_ZERO narrow_range axis=-1 ensure_minimum_range"},
      {"Dequantize", [](N n) { return dequantize(n[0], endOfRange(n, 1), endOfRange(n, 2), attrsOf(n)); },
       "mode narrow_range axis=-1 dtype"},
      {"QuantizedMaxPool", poolCodes, "ksize strides padding", "quantized_max_pool"},
      {"FakeQuantWithMinMaxVars", [](N n) { return fake(n, n[1], n[2]); }, "num_bits narrow_range"},
      {"FakeQuantWithMinMaxArgs", fakeByAttributes, "min max num_bits narrow_range"},
  };
}

}  // namespace dodiff::detail::interchange
