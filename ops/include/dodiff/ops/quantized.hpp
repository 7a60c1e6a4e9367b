#pragma once

#include <vector>

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/autodiff/differential_function.hpp"
#include "dodiff/ops/padding.hpp"

namespace dodiff {

/// Codes, and the range of real numbers that they stand for.
struct Quantized {
  SDVariable output, minOutput, maxOutput;
};

/// How TensorFlow maps a range to codes.
enum class QuantizeMode {
  MinCombined,  // its ends to the lowest and the highest
  MinFirst,     // the same, but shifted so that 0 has a code
  Scaled,       // 0 to code 0, and no end beyond the codes
};

/// How a range is mapped to codes.
struct QuantizeAttrs {
  QuantizeMode mode = QuantizeMode::MinCombined;
  bool narrowRange = false;  // with Scaled, leave the lowest code unused
};

/// TensorFlow's QuantizeV2, from Float32 to Int8 or UInt8, with halves rounded away from 0. The scalar range
/// is first widened to take in 0, and the result has the one that was used. NaN gives code 0.
Quantized quantize(const Argument& x, const SDVariable& minRange, const SDVariable& maxRange, DataType type,
                   const QuantizeAttrs& attrs = {});

/// TensorFlow's Dequantize, to Float32.
SDVariable dequantize(const Argument& codes, const SDVariable& minRange, const SDVariable& maxRange,
                      const QuantizeAttrs& attrs = {});

/// The codes to round to: 2^bits of them, less the lowest with narrowRange.
struct FakeQuantAttrs {
  int bits = 8;
  bool narrowRange = false;
};

/// TensorFlow's op: x rounded to the values of the codes for a scalar range, which is nudged so that 0 is one
/// of them. The gradient passes straight through to x inside the range, and to `min` or `max` outside it.
SDVariable fakeQuantWithMinMaxVars(const Argument& x, const SDVariable& min, const SDVariable& max,
                                   const FakeQuantAttrs& attrs = {});

/// The values of the lowest and the highest code.
struct QuantizedRange {
  SDVariable min, max;
};

/// The range that fakeQuantWithMinMaxVars really uses. Quantising its result over this range loses nothing.
QuantizedRange nudgedRange(const Argument& min, const SDVariable& max, const FakeQuantAttrs& attrs = {});

/// TensorFlow's QuantizedMaxPool, on NHWC codes in UInt8 or Int8. The scalar Float32 range passes through
/// as the second and third outputs. `ksize` and `strides` have four positive entries, 1 on the batch axis.
/// It pools over space, or else over channels, with a window that equals its stride and divides their count.
/// Padding never wins. Codes have no gradient.
class QuantizedMaxPool : public DifferentialFunction {
 public:
  QuantizedMaxPool(const SDVariable& input, const SDVariable& minInput, const SDVariable& maxInput,
                   std::vector<int> ksize, std::vector<int> strides, Padding padding);

  const std::vector<int>& getKsize() const { return ksize_; }
  const std::vector<int>& getStrides() const { return strides_; }
  Padding getPadding() const { return padding_; }

  /// The codes, and their range.
  SDVariable output() const { return outputVariable(0); }
  SDVariable minOutput() const { return outputVariable(1); }
  SDVariable maxOutput() const { return outputVariable(2); }

  std::string_view opName() const override { return "quantized_max_pool"; }
  Attributes attributes() const override;
  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const final;
  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const final;
  SDVariables doDiff(const SDVariables& gradients) const override;

 private:
  detail::OpTraits plannerTraits() const final;
  detail::Kernel prepareKernel(const detail::KernelRequest& request) const final;
  std::unique_ptr<DifferentialFunction> remade(const SDVariables& arguments,
                                               const Attributes& given) const final;

  std::vector<int> ksize_;
  std::vector<int> strides_;
  Padding padding_;
};

/// Adds a QuantizedMaxPool.
Quantized quantizedMaxPool(const Argument& input, const SDVariable& minInput, const SDVariable& maxInput,
                           const std::vector<int>& ksize, const std::vector<int>& strides, Padding padding);

}  // namespace dodiff
