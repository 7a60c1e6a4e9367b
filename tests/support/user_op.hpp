#pragma once

#include <algorithm>
#include <functional>
#include <utility>

#include <dodiff/dodiff.hpp>

namespace dodiff::test {

/// A user's op whose kernel and rule a test chooses.
class UserOp : public DifferentialFunction {
 public:
  using Function = std::function<double(double)>;
  using Rule = std::function<SDVariables(const SDVariable& gradient, const SDVariable& x)>;

  UserOp(const SDVariable& x, Function function, Rule rule)
      : DifferentialFunction({x}), function_(std::move(function)), rule_(std::move(rule)) {}

  std::string_view opName() const override { return "mine"; }

  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const override {
    return {inputs[0]};
  }

  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const override {
    std::ranges::transform(inputs[0].values<double>(), outputs[0].values<double>().begin(), function_);
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return rule_ ? rule_(gradients[0], arg()) : DifferentialFunction::doDiff(gradients);
  }

 private:
  Function function_;
  Rule rule_;
};

inline SDVariable userOp(const SDVariable& x, const UserOp::Function& function,
                         const UserOp::Rule& rule = {}) {
  return x.sameDiff().addOp<UserOp>(x, function, rule).outputVariable();
}

inline double cube(double x) { return x * x * x; }

}  // namespace dodiff::test
