#include "dodiff/broadcast/bias_add.hpp"

#include "aligned_function.hpp"
#include "autodiff/rule_ops.hpp"
#include "broadcast/registry.hpp"
#include "ops/element_functions.hpp"

namespace dodiff {

using namespace detail;

namespace {

bool channelsLast(const BiasAddAttrs& attrs) {
  requireEnumerator("DataFormat", attrs.dataFormat, DataFormat::NCHW);
  return attrs.dataFormat == DataFormat::NHWC;
}
int channelAxis(const BiasAddAttrs& attrs) { return channelsLast(attrs) ? -1 : 1; }

}  // namespace

BiasAdd::BiasAdd(const SDVariable& value, const SDVariable& bias, const BiasAddAttrs& attrs)
    : DifferentialFunction({value, bias}), attrs_(attrs) {}

Attributes BiasAdd::attributes() const {
  return {{"dataFormat", std::string(channelsLast(attrs_) ? "NHWC" : "NCHW")}};
}

Types BiasAdd::calculateOutputTypes(InputTypes inputs) const {
  const Input value(*this, inputs, 0, "value");
  const Input bias(*this, inputs, 1, "bias");
  bias.requireSameTypeAs(value);
  value.requireType(types::numeric);
  value.requireRankAtLeast(channelsLast(attrs_) ? 1 : 2);
  bias.requireRank(1);
  const std::int64_t channels = value.shape[channelAxis(attrs_)];
  if (!mayEqual(bias.shape[0], channels)) {
    fail("{} has shape {}, but {} {} has {} channels on {}", bias, bias.shape, value, value.shape, channels,
         channelsLast(attrs_) ? "its last axis (NHWC)" : "axis 1 (NCHW)");
  }
  return {value.type()};
}

void BiasAdd::forward(InputArrays inputs, OutputArrays outputs) const {
  AlignedFunction(functions::add).forward(inputs[0], inputs[1], channelAxis(attrs_), outputs[0]);
}

SDVariables BiasAdd::doDiff(const SDVariables& gradients) const {
  return {gradientAt(gradients, 0), collect(gradientAt(gradients, 0), rarg(), channelAxis(attrs_))};
}

std::unique_ptr<DifferentialFunction> BiasAdd::remade(const SDVariables& arguments,
                                                      const Attributes& /*given*/) const {
  return std::make_unique<BiasAdd>(arguments[0], arguments[1], attrs_);
}

SDVariables BiasAdd::batched(const Batching& batching) const {
  const SDVariable value = batching.stacked(0);
  const int channels = channelsLast(attrs_) ? -1 : 2;
  const SDVariable bias =
      spread(batching[1], value, batching.isBatched(1) ? Axes{0, channels} : Axes(channels));
  return {applyElementwise("biasAdd", functions::add, {value, bias})};
}

OpTraits BiasAdd::plannerTraits() const { return {}; }

Kernel BiasAdd::prepareKernel(const KernelRequest& request) const {
  return AlignedFunction(functions::add).prepare(request, channelAxis(attrs_));
}

SDVariable biasAdd(const Argument& value, const Companion& bias, const BiasAddAttrs& attrs) {
  return buildOn<2>("biasAdd", {value, bias},
                    [&](In x, In b) { return addNode(std::make_unique<BiasAdd>(x, b, attrs)); });
}

void detail::registerBiasAdd(OpRegistry& registry) {
  const auto make = [](const SDVariables& arguments, const Attributes& attributes) {
    const BiasAddAttrs attrs{enumAttribute<DataFormat>(attributes, "dataFormat", {"NHWC", "NCHW"})};
    return std::make_unique<BiasAdd>(arguments[0], arguments[1], attrs);
  };
  registerOp(registry, customOp("biasadd", make), 2);
}

}  // namespace dodiff
