#include "dodiff/train/minimize.hpp"

#include <cmath>
#include <string>

#include "dodiff/autodiff/gradients.hpp"
#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/math.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/region.hpp"
#include "ops/moving_average.hpp"

namespace dodiff {

using namespace detail;

namespace {

void requireNonNegative(std::string_view setting, double value) {
  if (!std::isfinite(value) || value < 0) fail("{} must be finite and at least 0, not {}", setting, value);
}

void requireDecayRate(std::string_view setting, double value) {
  if (std::isnan(value) || value < 0 || value >= 1)
    fail("{} must be at least 0 and below 1, not {}", setting, value);
}

SDVariables variablesToTrain(const SDVariable& loss, const MinimizeOptions& options) {
  const Graph& graph = graphOf(loss);
  VariableSet chosen;
  for (const Variable* variable : membersOf(graph, options.variables)) {
    if (variable->kind != VariableType::Variable)
      fail("\"{}\" is not a var, so it cannot be trained", variable->name);
    if (!chosen.insert(variable).second) fail("\"{}\" is among the variables twice", variable->name);
  }
  if (!options.variables.empty()) return options.variables;

  SDVariables variables;
  for (const Variable* leaf : differentiableLeaves({membersOf(graph, {loss})})) {
    if (leaf->kind == VariableType::Variable) variables.push_back(Access::handle(*leaf));
  }
  if (variables.empty())
    fail("no gradient flows from loss \"{}\" to any var, so there is nothing to train", loss.name());
  return variables;
}

/// Calls `step(variable, gradient, updates)` for each variable to train.
template <class Step>
std::vector<Update> descend(const SDVariable& loss, const MinimizeOptions& options, const Step& step) {
  Input(loss, "loss").requireType(types::floating);
  const SDVariables variables = variablesToTrain(loss, options);
  const SDVariables slopes = gradients(loss, variables);
  std::vector<Update> updates;
  for (std::size_t i = 0; i < variables.size(); ++i) step(variables[i], slopes[i], updates);
  return updates;
}

/// The state named after a variable, made now, as zeros, if it is not there yet.
SDVariable stateOf(const SDVariable& variable, std::string_view suffix, const TensorType& type) {
  Graph& graph = graphOf(variable);
  const std::string name = fmt::format("{}/{}", variable.name(), suffix);
  const Variable* existing = graph.find(name);
  if (existing == nullptr)
    return graph.addLeaf(VariableType::State, name, type, NDArray::zeros(type.shape, type.dataType));
  if (existing->kind != VariableType::State || existing->type != type) {
    fail("\"{}\" is not a state of type {} {}, which the updater needs by that name", name, type.dataType,
         type.shape);
  }
  return Access::handle(*existing);
}

/// Applies a real function to the real and the imaginary parts of complex arguments, each on its own.
template <class Function, class... Variables>
SDVariable byParts(const Function& function, const SDVariable& first, const Variables&... others) {
  if (!types::complex.has(first.dataType())) return function(first, others...);
  return makeComplex(function(real(first), real(others)...), function(imag(first), imag(others)...));
}

void stepByAdam(const Adam& adam, const SDVariable& w, const SDVariable& g, std::vector<Update>& updates) {
  const SDVariable m = stateOf(w, "adam/m", {w.dataType(), w.shape()});
  const SDVariable v = stateOf(w, "adam/v", {w.dataType(), w.shape()});
  const SDVariable step = stateOf(w, "adam/step", {DataType::Int64, {}});

  // Both bias corrections are folded into two scalars. In Float32, 1 - beta2^t would lose half its digits.
  const SDVariable nextStep = step + 1;
  const SDVariable t = cast(nextStep, DataType::Float64);
  const SDVariable root = sqrt(1 - pow(adam.beta2, t));
  const SDVariable rate = adam.learningRate * root / (1 - pow(adam.beta1, t));
  const SDVariable epsilon = adam.epsilon * root;

  using In = const SDVariable&;
  const SDVariable nextM = byParts([&](In old, In x) { return movingAverage(old, x, 1 - adam.beta1); }, m, g);
  const SDVariable nextV =
      byParts([&](In old, In x) { return movingAverage(old, square(x), 1 - adam.beta2); }, v, g);
  const auto change = [&](In first, In second) {
    return first / (sqrt(second) + cast(epsilon, first.dataType())) * cast(rate, first.dataType());
  };
  updates.insert(updates.end(),
                 {{w, w - byParts(change, nextM, nextV)}, {m, nextM}, {v, nextV}, {step, nextStep}});
}

}  // namespace

std::vector<Update> detail::minimizeBySgd(const Argument& loss, const Sgd& updater,
                                          const MinimizeOptions& options) {
  return build("minimize", loss, [&] {
    requireNonNegative("learningRate", updater.learningRate);
    return descend(loss, options,
                   [&](const SDVariable& w, const SDVariable& g, std::vector<Update>& updates) {
                     updates.push_back({w, w - updater.learningRate * g});
                   });
  });
}

std::vector<Update> minimize(const Argument& loss, const Adam& updater, const MinimizeOptions& options) {
  return build("minimize", loss, [&] {
    requireNonNegative("learningRate", updater.learningRate);
    requireNonNegative("epsilon", updater.epsilon);
    requireDecayRate("beta1", updater.beta1);
    requireDecayRate("beta2", updater.beta2);
    return descend(loss, options,
                   [&](const SDVariable& w, const SDVariable& g, std::vector<Update>& updates) {
                     stepByAdam(updater, w, g, updates);
                   });
  });
}

}  // namespace dodiff
