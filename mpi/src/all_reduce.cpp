#include "dodiff/autodiff/same_diff.hpp"
#include "dodiff/mpi.hpp"

#include "autodiff/build.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/errors/fail.hpp"
#include "train/ranks.hpp"

namespace dodiff::mpi {
namespace {

using namespace detail;

class AllReduce final : public DifferentialFunction {
 public:
  static constexpr std::string_view name = "all_reduce";

  explicit AllReduce(const SDVariables& arguments) : DifferentialFunction(arguments) {}

  std::string_view opName() const override { return name; }

  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const override {
    if (inputs.size() != 1) fail("it takes one argument, not {}", inputs.size());
    if (inputs[0].dataType == DataType::Bool)
      fail("\"{}\" is Bool, which has no sum; use cast", arg().name());
    return {inputs[0]};
  }

  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const override {
    const NDArray& sum = outputs[0];
    copyBytes(rawData(inputs[0]), byteCount(sum), writableData(sum));
    Ranks* ranks = Ranks::of(world());
    if (ranks == nullptr) return;
    const std::string purpose =
        fmt::format("compute \"{}\", {} {}", outputVariable().name(), sum.dataType(), sum.shape());
    ranks->startSum({purpose}, sum);
    ranks->finishSums();
  }

  SDVariables doDiff(const SDVariables& gradients) const override { return {allReduce(gradients.at(0))}; }
};

}  // namespace

SDVariable allReduce(const Argument& x) {
  return build("allReduce", x, [&] { return addNode(std::make_unique<AllReduce>(SDVariables{x})); });
}

void registerOps(OpRegistry& registry) {
  registry.add(std::string(AllReduce::name), [](const SDVariables& arguments, const Attributes&) {
    return std::make_unique<AllReduce>(arguments);
  });
}

}  // namespace dodiff::mpi
