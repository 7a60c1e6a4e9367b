#include <cmath>
#include <limits>
#include <tuple>

#include "onnx/ops/families.hpp"
#include "onnx/types.hpp"
#include "rearranging.hpp"
#include "whole_numbers.hpp"

namespace dodiff::detail::interchange {
namespace {

using Binary = SDVariable (*)(const Operand&, const Operand&);

/// Before opset 7, the second operand may lie at an axis of the first.
SDVariable secondOperand(N n) {
  if (!n.flag("broadcast") || !n.has("axis")) return n[1];
  return alongAxis(n[1], n.axis("axis"), rankOf(n[0]));
}

Mapping binary(std::string_view name, Binary function, std::string_view opNames) {
  return {name, [function](N n) { return function(n[0], secondOperand(n)); }, "axis broadcast", opNames};
}

SDVariable folded(N n, Binary function) {
  SDVariable result = n[0];
  for (In next : n.inputsFrom(1)) result = function(result, next);
  return result;
}

SDVariable power(N n) {
  const SDVariable x = n[0];
  const SDVariable exponent =
      rankOf(n[1]) == 0 ? n.setting(1) : n[1];  // exporters store a plain number as a scalar
  if (exponent.creator() == nullptr && rankOf(exponent) <= rankOf(x) &&
      exponent.variableType() == VariableType::Constant && n.knownNumber(exponent) == 2)
    return square(x);
  const SDVariable p = secondOperand(n);
  if (p.dataType() == x.dataType() && types::floating.has(x.dataType())) return pow(x, p);
  if (types::integer.has(x.dataType()) && types::integer.has(p.dataType())) return wholePower(n, x, p);
  const std::optional<double> known = n.knownNumber(p);
  if (types::floating.has(x.dataType()) && known && static_cast<float>(*known) == *known)
    return pow(x, as(p, x.dataType()));
  SDVariable wide = as(pow(as(x, DataType::Float64), as(p, DataType::Float64)), x.dataType());
  if (types::floating.has(x.dataType())) return wide;
  const SDVariable isWhole = logicalAnd(p == round(p), logicalAnd(p >= 0, p < 0x1p31));
  return where(isWhole, wholePower(n, x, cast(where(isWhole, p, 0), DataType::Int32)), wide);
}

/// The nearest number of a 16-bit type, with x's gradient. Veltkamp's splitting keeps its leading digits.
SDVariable roundedToHalf(In x, std::int64_t type) {
  const auto [digits, least, largest] =
      type == onnxFloat16 ? std::tuple(11, 0x1p-14, 65504.0) : std::tuple(8, 0x1p-126, 0x1.fep127);
  const SDVariable held = clip(as(x, DataType::Float64), -2 * largest, 2 * largest);
  const SDVariable spread = held * (std::ldexp(1, 53 - digits) + 1);
  const double unit = std::ldexp(least, 1 - digits);
  const SDVariable near = where(abs(held) < least, round(held / unit) * unit, spread - (spread - held));
  const SDVariable rounded = where(abs(near) > largest, near * std::numeric_limits<double>::infinity(), near);
  return straightThrough(cast(rounded, DataType::Float32), as(x, DataType::Float32));
}

SDVariable converted(N n) {
  const std::int64_t type = n.integer("to");
  const bool isExact =
      !(types::floating | types::integer).has(n[0].dataType()) || types::byte.has(n[0].dataType());
  return isHalf(type) && !isExact ? roundedToHalf(n[0], type) : as(n[0], onnxType(type));
}

SDVariable remainder(N n) {
  const SDVariable a = n[0];
  const SDVariable b = n[1];
  if (!n.flag("fmod")) return mod(a, b);
  return types::integer.has(a.dataType()) ? a - a / b * b : sign(a) * mod(abs(a), abs(b));
}

SDVariable clipped(N n) {
  const auto bound = [&](const std::string& name, int index) {
    return n.has(name) ? as(n.sameDiff().constant(NDArray::scalar(n.number(name))), n[0].dataType())
                       : n.setting(index);
  };
  const SDVariable low = bound("min", 1);
  const SDVariable high = bound("max", 2);
  if (!low.empty() && !high.empty()) return clip(n[0], low, high);
  if (!low.empty()) return where(n[0] < low, low, n[0]);
  return high.empty() ? n[0] : where(n[0] > high, high, n[0]);
}

SDVariable infinite(N n) {
  const SDVariable x = n[0];
  const SDVariable detected =
      where(x > 0, n.sameDiff().constant(NDArray::scalar(n.flag("detect_positive", true))),
            Scalar(n.flag("detect_negative", true)));
  return logicalAnd(isInf(x), detected);
}

SDVariable bitsShifted(N n) {
  if (!n.has("direction")) fail("attribute \"direction\" is missing");
  return n.text("direction") == "LEFT" ? shiftLeft(n[0], n[1]) : shiftRight(n[0], n[1]);
}

/// For a function of floating types that ONNX gives integers too.
Mapping throughFloats(std::string_view name, SDVariable (*function)(const Argument&),
                      std::string_view opNames) {
  const auto build = [function](N n) {
    const DataType type = n[0].dataType();
    return types::integer.has(type) ? cast(function(cast(n[0], DataType::Float64)), type) : function(n[0]);
  };
  return {name, build, "", opNames};
}

}  // namespace

Table onnxArithmetic() {
  return {
      binary("Add", operator+, "add accumulate biasadd broadcastadd"),
      binary("Sub", operator-, "subtract broadcastsub"),
      binary("Mul", operator*, "multiply broadcastmul"),
      binary("Div", operator/, "divide broadcastdiv"),
      {"Neg", [](N n) { return -n[0]; }, "", "negative"},
      {"Pow", power, "axis broadcast", "pow"},
      {"Mod", remainder, "fmod", "mod"},
      {"Sum", [](N n) { return folded(n, operator+); }},
      {"Mean", [](N n) { return folded(n, operator+) / n.inputCount(); }},
      {"Max", [](N n) { return folded(n, maximum); }, "", "maximum broadcast_max"},
      {"Min", [](N n) { return folded(n, minimum); }, "", "minimum broadcast_min"},
      {"Clip", clipped, "min max", "clip"},
      direct("Abs", abs, "abs"),
      direct("Sign", sign, "sign"),
      direct("Floor", floor, "floor"),
      direct("Ceil", ceil, "ceil"),
      direct("Round", round, "round"),
      direct("Reciprocal", reciprocal, "reciprocal"),
      direct("Sqrt", sqrt, "sqrt"),
      direct("Exp", exp, "exp"),
      direct("Expm1", expm1, "expm1"),
      direct("Log", log, "log"),
      direct("Log1p", log1p, "log1p"),
      throughFloats("Erf", erf, "erf"),
      direct("Sin", sin, "sin"),
      direct("Cos", cos, "cos"),
      direct("Tan", tan, "tan"),
      direct("Asin", asin, "asin"),
      direct("Acos", acos, "acos"),
      direct("Atan", atan, "atan"),
      direct("Sinh", sinh, "sinh"),
      direct("Cosh", cosh, "cosh"),
      direct("Asinh", asinh, "asinh"),
      direct("Acosh", acosh, "acosh"),
      direct("Atanh", atanh, "atanh"),
      binary("Equal", operator==, "equal broadcast_equalto"),
      binary("Less", operator<, "less broadcast_lessthan"),
      binary("Greater", operator>, "greater broadcast_greaterthan"),
      direct("LessOrEqual", operator<=, "less_equal broadcast_lessthanorequal"),
      direct("GreaterOrEqual", operator>=, "greater_equal broadcast_greaterthanorequal"),
      binary("And", logicalAnd, "logical_and"),
      binary("Or", logicalOr, "logical_or"),
      binary("Xor", logicalXor, "logical_xor"),
      direct("Not", logicalNot, "logical_not"),
      direct("BitwiseAnd", bitwiseAnd, "bitwise_and"),
      direct("BitwiseOr", bitwiseOr, "bitwise_or"),
      direct("BitwiseXor", bitwiseXor, "bitwise_xor"),
      direct("BitwiseNot", bitwiseNot),
      {"BitShift", bitsShifted, "direction=LEFT|RIGHT", "shift_left shift_right"},
      direct("IsNaN", isNaN, "is_nan"),
      {"IsInf", infinite, "detect_negative detect_positive", "is_inf"},
      {"Where", [](N n) { return where(n[0], n[1], n[2]); }, "", "where"},
      // The two other attributes are for the 8-bit floating types alone.
      {"Cast", converted, "to=type saturate round_mode", "cast"},
      {"CastLike", [](N n) { return as(n[0], n[1].dataType()); }, "saturate round_mode"},
  };
}

}  // namespace dodiff::detail::interchange
