#pragma once

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/autodiff/differential_function.hpp"
#include "dodiff/ops/data_format.hpp"

namespace dodiff {

/// Which axis has the channels, for BiasAdd.
struct BiasAddAttrs {
  DataFormat dataFormat = DataFormat::NHWC;
};

/// TensorFlow's BiasAdd. The bias has rank 1 and is exactly as long as the channel axis: length 1 does
/// not stretch.
class BiasAdd : public DifferentialFunction {
 public:
  BiasAdd(const SDVariable& value, const SDVariable& bias, const BiasAddAttrs& attrs = {});

  const BiasAddAttrs& getAttrs() const { return attrs_; }
  SDVariable output() const { return outputVariable(); }

  std::string_view opName() const override { return "biasadd"; }
  Attributes attributes() const override;
  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const final;
  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const final;
  SDVariables doDiff(const SDVariables& gradients) const override;

 private:
  detail::OpTraits plannerTraits() const final;
  detail::Kernel prepareKernel(const detail::KernelRequest& request) const final;
  std::unique_ptr<DifferentialFunction> remade(const SDVariables& arguments,
                                               const Attributes& given) const final;
  SDVariables batched(const detail::Batching& batching) const final;

  BiasAddAttrs attrs_;
};

/// Adds a BiasAdd.
SDVariable biasAdd(const Argument& value, const Companion& bias, const BiasAddAttrs& attrs = {});

}  // namespace dodiff
