// An op of your own, with an xtensor kernel and a checked gradient.

#include <iostream>

#include <dodiff/dodiff.hpp>
#include <dodiff/xtensor.hpp>

using namespace dodiff;

class Cube : public DifferentialFunction {
 public:
  explicit Cube(const SDVariable& x) : DifferentialFunction({x}) {}

  std::string_view opName() const override { return "cube"; }

  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const override {
    if (inputs[0].dataType != DataType::Float64) throw Error("x must be Float64");
    return {inputs[0]};
  }

  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const override {
    auto y = asXtensor<double>(outputs[0]);
    xt::noalias(y) = xt::cube(asXtensor<double>(inputs[0]));
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {chain(gradients[0], 3 * square(arg()))};
  }
};

int main() {
  SameDiff sd;
  auto x = sd.var("x", NDArray::of<double>({3}, {1, 2, 3}));
  auto y = sd.addOp<Cube>(x).outputVariable();
  std::cout << grad(grad(y, x), x).eval() << '\n';  // [ 6, 12, 18]

  const GradCheckReport report = checkGradients(y, {}, {.order = 2});
  std::cout << report << '\n';
  return report.passed() ? 0 : 1;
}
