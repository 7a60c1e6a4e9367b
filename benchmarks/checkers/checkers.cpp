// The two checkers that are C++, for compare_checkers.py to call on its own functions.

#include <ceres/gradient_checker.h>
#include <dodiff/dodiff.hpp>

namespace {

/// Writes a function's outputs, or its Jacobian row by row.
using Callback = void (*)(const double* inputs, double* results);

enum Outcome { Passed, Failed, Inconclusive };

class Cost final : public ceres::CostFunction {
 public:
  Cost(Callback f, Callback jacobian, int inputs, int outputs) : f_(f), jacobian_(jacobian) {
    set_num_residuals(outputs);
    mutable_parameter_block_sizes()->push_back(inputs);
  }

  bool Evaluate(const double* const* parameters, double* residuals, double** jacobians) const override {
    f_(parameters[0], residuals);
    if (jacobians != nullptr && jacobians[0] != nullptr) jacobian_(parameters[0], jacobians[0]);
    return true;
  }

 private:
  Callback f_;
  Callback jacobian_;
};

dodiff::VectorFunction functionOf(Callback callback, int count) {
  return [=](const std::vector<double>& x) {
    std::vector<double> results(count);
    callback(x.data(), results.data());
    return results;
  };
}

}  // namespace

extern "C" int checkWithDodiff(Callback f, Callback jacobian, const double* at, int inputs, int outputs) {
  const dodiff::GradCheckReport report = dodiff::checkJacobian(
      functionOf(f, outputs), functionOf(jacobian, inputs * outputs), {at, at + inputs});
  if (report.passed()) return Passed;
  return report.findings().wrong != 0 ? Failed : Inconclusive;
}

/// Probe has no default precision, so it gets ours.
extern "C" int checkWithCeres(Callback f, Callback jacobian, const double* at, int inputs, int outputs) {
  const Cost cost(f, jacobian, inputs, outputs);
  const std::vector<const ceres::Manifold*>* const euclidean = nullptr;
  return ceres::GradientChecker(&cost, euclidean, {}).Probe(&at, 1e-6, nullptr) ? Passed : Failed;
}
