#include "onnx/ops/code_sums.hpp"
#include "onnx/ops/families.hpp"
#include "onnx/types.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

/// A scale or a zero point, which is one for all of x, or else by place or by block along an axis.
SDVariable spreadOver(N n, In x, In parameter) {
  const int axis = n.axis("axis", 1);
  if (const std::int64_t block = n.integer("block_size", 0); block > 0)
    return gather(parameter, countTo(n.sameDiff(), Size(x, axis)) / block, axis);
  return parameter.shape().elementCount() == 1 ? reshape(parameter, {})
                                               : alongAxis(parameter, axis, rankOf(x));
}

/// The nearest code: a cast saturates.
SDVariable codesOf(In steps, In zeroPoint) {
  return cast(round(steps) + cast(zeroPoint, steps.dataType()), zeroPoint.dataType());
}

SDVariable quantizeLinear(N n) {
  const DataType type =
      n.integer("output_dtype", 0) != 0 ? onnxType(n.integer("output_dtype")) : DataType::UInt8;
  const SDVariable scale = spreadOver(n, n[0], n.setting(1));
  const DataType precision =
      n.integer("precision", 0) != 0 ? onnxType(n.integer("precision")) : scale.dataType();
  return codesOf(as(n[0], precision) / as(scale, precision),
                 n.hasInput(2) ? spreadOver(n, n[0], n[2]) : valueOf(n.sameDiff(), 0, type));
}

SDVariable dequantizeLinear(N n) {
  const SDVariable scale = spreadOver(n, n[0], n.setting(1));
  const DataType type =
      n.integer("output_dtype", 0) != 0 ? onnxType(n.integer("output_dtype")) : scale.dataType();
  return centered(n[0], n.hasInput(2) ? spreadOver(n, n[0], n[2]) : SDVariable(), type) * as(scale, type);
}

SDVariables quantizeDynamically(N n) {
  const SDVariable low = minimum(min(n[0]), 0);
  const SDVariable range = maximum(max(n[0]), 0) - low;
  const SDVariable scale = where(range == 0, 1, range / 255);
  const SDVariable zeroPoint = cast(round(-low / scale), DataType::UInt8);
  return {codesOf(n[0] / scale, zeroPoint), scale, zeroPoint};
}

/// What is given for each row of a left operand.
SDVariable byRow(In parameter) {
  return !parameter.empty() && rankOf(parameter) == 1 ? expandDims(parameter, 1) : parameter;
}

SDVariable linearProduct(N n) {
  const SDVariable scale = byRow(n.setting(1)) * n.setting(4) / n.setting(6);
  return codesOf(
      cast(productOfCodes(n[0], byRow(n[2]), n[3], n[5]), DataType::Float64) * cast(scale, DataType::Float64),
      n[7]);
}

SDVariable linearConvolution(N n) {
  SDVariable sums = cast(convolutionOfCodes(n, n[2], n[3], n[5]), DataType::Float64);
  if (n.hasInput(8)) sums = biasAdd(sums, cast(n[8], DataType::Float64), {DataFormat::NCHW});
  const SDVariable scale = n.setting(1) * n.setting(4) / n.setting(6);
  return codesOf(sums * alongAxis(cast(scale, DataType::Float64), 1, rankOf(sums)), n[7]);
}

}  // namespace

Table onnxQuantization() {
  constexpr std::string_view ofConv = "auto_pad dilations group kernel_shape pads strides";
  return {
      {"QuantizeLinear", quantizeLinear, "axis block_size output_dtype=type precision=type saturate"},
      {"DequantizeLinear", dequantizeLinear, "axis block_size output_dtype=type"},
      {"DynamicQuantizeLinear", quantizeDynamically},
      {"MatMulInteger", [](N n) { return productOfCodes(n[0], byRow(n.optional(2)), n[1], n.optional(3)); }},
      {"ConvInteger", [](N n) { return convolutionOfCodes(n, n.optional(2), n[1], n.optional(3)); }, ofConv},
      {"QLinearMatMul", linearProduct},
      {"QLinearConv", linearConvolution, ofConv},
  };
}

}  // namespace dodiff::detail::interchange
