#include "autodiff/rule_ops.hpp"
#include "onnx/ops/families.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

SDVariable hardSigmoidBy(In x, double alpha, double beta) { return clip(alpha * x + beta, 0, 1); }
SDVariable thresholded(In x, double alpha) { return where(x > alpha, x, 0); }

SDVariable shrunk(N n) {
  const SDVariable x = types::floating.has(n[0].dataType()) ? n[0] : cast(n[0], DataType::Float64);
  const double bias = n.number("bias", 0);
  const double lambda = n.number("lambd", 0.5);
  return as(where(x < -lambda, x + bias, where(x > lambda, x - bias, 0)), n[0].dataType());
}

SDVariable parametricRelu(N n) {
  const SDVariable x = n[0];
  const bool isByChannel = n.version() < 7 && rankOf(n[1]) == 1 && rankOf(x) > 2;
  const SDVariable slope = isByChannel ? alongAxis(n[1], 1, rankOf(x)) : n[1];
  return types::floating.has(x.dataType()) ? prelu(x, slope) : where(x < 0, slope * x, x);
}

SDVariable hardmax(const Argument& x, int axis) {
  const SDVariable places = countTo(x.sameDiff(), Size(x, axis), normalizeAxis(axis, rankOf(x)), rankOf(x));
  return cast(places == argmax(x, axis, {.keepDims = true}), x.dataType());
}

/// Before opset 13, these take all the axes from theirs on as one.
Mapping alongOneAxis(std::string_view name, SDVariable (*function)(const Argument&, int),
                     std::string_view opNames) {
  const auto build = [function](N n) {
    if (n.version() >= 13) return function(n[0], n.axis("axis", -1));
    const int rank = rankOf(n[0]);
    const int axis = normalizeAxis(n.axis("axis", 1), rank);
    return axis == rank - 1 ? function(n[0], axis)
                            : reshapeLike(function(mergeAxes(n[0], axis, rank - axis), axis), n[0]);
  };
  return {name, build, "axis", opNames};
}

}  // namespace

Activation activationNamed(const std::string& name, std::vector<double>& alphas, std::vector<double>& betas) {
  const auto next = [](std::vector<double>& list, double fallback) {
    if (list.empty()) return fallback;
    const double first = list.front();
    list.erase(list.begin());
    return first;
  };
  if (name == "Relu") return [](In x) { return relu(x); };
  if (name == "Tanh") return [](In x) { return tanh(x); };
  if (name == "Sigmoid") return [](In x) { return sigmoid(x); };
  if (name == "Softsign") return [](In x) { return softsign(x); };
  if (name == "Softplus") return [](In x) { return softplus(x); };
  if (name == "LeakyRelu") return [a = next(alphas, 0.01)](In x) { return leakyRelu(x, a); };
  if (name == "ThresholdedRelu") return [a = next(alphas, 1)](In x) { return thresholded(x, a); };
  if (name == "Elu") return [a = next(alphas, 1)](In x) { return elu(x, a); };
  if (name == "Affine") return [a = next(alphas, 1), b = next(betas, 0)](In x) { return a * x + b; };
  if (name == "ScaledTanh")
    return [a = next(alphas, 1), b = next(betas, 1)](In x) { return a * tanh(b * x); };
  if (name == "HardSigmoid")
    return [a = next(alphas, 0.2), b = next(betas, 0.5)](In x) { return hardSigmoidBy(x, a, b); };
  fail("the activation {:?} is not supported", name);
}

Table onnxActivations() {
  return {
      {"Relu", [](N n) { return types::floating.has(n[0].dataType()) ? relu(n[0]) : maximum(n[0], 0); }, "",
       "relu"},
      direct("Sigmoid", sigmoid, "sigmoid"),
      direct("Tanh", tanh, "tanh"),
      direct("Softplus", softplus, "softplus"),
      direct("Softsign", softsign, "softsign"),
      {"LeakyRelu", [](N n) { return leakyRelu(n[0], n.number("alpha", 0.01)); }, "alpha"},
      {"PRelu", parametricRelu},
      {"ThresholdedRelu", [](N n) { return thresholded(n[0], n.number("alpha", 1)); }, "alpha"},
      {"Elu", [](N n) { return elu(n[0], n.number("alpha", 1)); }, "alpha"},
      {"Selu",
       [](N n) {
         return n.number("gamma", 1.0507009873554805) * elu(n[0], n.number("alpha", 1.6732632423543772));
       },
       "alpha gamma"},
      {"Celu",
       [](N n) {
         const double alpha = n.number("alpha", 1);
         return where(n[0] > 0, n[0], alpha * expm1(n[0] / alpha));
       },
       "alpha"},
      {"HardSigmoid", [](N n) { return hardSigmoidBy(n[0], n.number("alpha", 0.2), n.number("beta", 0.5)); },
       "alpha beta"},
      {"HardSwish", [](N n) { return n[0] * hardSigmoid(n[0]); }},
      {"Swish", [](N n) { return n[0] * sigmoid(n.number("alpha", 1) * n[0]); }, "alpha"},
      {"Mish", [](N n) { return n[0] * tanh(softplus(n[0])); }},
      {"Gelu", [](N n) { return gelu(n[0], {n.choice("approximate", {"none", "tanh"}) == "tanh"}); },
       "approximate"},
      {"Shrink", shrunk, "bias lambd"},
      alongOneAxis("Softmax", softmax, "softmax"),
      alongOneAxis("LogSoftmax", logSoftmax, "log_softmax"),
      alongOneAxis("Hardmax", hardmax, ""),
  };
}

}  // namespace dodiff::detail::interchange
