#include "dodiff/train/minimize.hpp"

#include "dodiff/autodiff/gradients.hpp"
#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/region.hpp"
#include "autodiff/rule_ops.hpp"
#include "io/updater_states.hpp"
#include "settings.hpp"
#include "trained_variables.hpp"
#include "update_rules.hpp"

namespace dodiff {

using namespace detail;

namespace {

void clipByValue(SDVariables& slopes, double limit) {
  requireNonNegative("clipValue", limit);
  for (SDVariable& slope : slopes)
    slope = byParts([&](const SDVariable& x) { return clip(x, -limit, limit); }, slope);
}

/// The squares are taken in Float64: those of an exploding Float32 gradient would overflow.
void clipByNorm(SDVariables& slopes, double limit) {
  requireNonNegative("clipNorm", limit);
  SDVariable squares;
  for (const SDVariable& slope : slopes) {
    const SDVariable own = sum(square(cast(abs(slope), DataType::Float64)));
    squares = squares.empty() ? own : squares + own;
  }
  constexpr double pytorchsMargin = 1e-6;
  const SDVariable share = minimum(limit / (sqrt(squares) + pytorchsMargin), 1);
  for (SDVariable& slope : slopes) slope *= cast(share, slope.dataType());
}

SDVariable penalized(SDVariable slope, const SDVariable& w, const MinimizeOptions& options) {
  if (options.l1 != 0) slope += options.l1 * byParts([](const SDVariable& x) { return sign(x); }, w);
  if (options.l2 != 0) slope += options.l2 * w;
  return slope;
}

std::vector<Update> descend(const SDVariables& variables, SDVariables slopes, const Updater& updater,
                            const MinimizeOptions& options) {
  checkSettings(updater);
  requireNonNegative("l1", options.l1);
  requireNonNegative("l2", options.l2);
  requireNonNegative("weightDecay", options.weightDecay);
  VariableSet regularized;
  for (const Variable* variable :
       membersOf(graphOf(variables.front()), options.regularized.list().value_or(variables))) {
    if (variable->kind != VariableType::Variable)
      fail("\"{}\" is not a var, so it cannot be regularized", variable->name);
    regularized.insert(variable);
  }

  if (options.clipValue) clipByValue(slopes, *options.clipValue);
  if (options.clipNorm) clipByNorm(slopes, *options.clipNorm);
  std::vector<Update> updates;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const SDVariable& w = variables[i];
    const bool isRegularized = regularized.contains(&Access::variable(w));
    addStep(updater, w, isRegularized ? penalized(slopes[i], w, options) : slopes[i],
            {isRegularized, options.weightDecay}, updates);
  }
  return updates;
}

}  // namespace

template <class>
std::vector<Update> minimize(const Argument& loss, const Updater& updater, const MinimizeOptions& options) {
  return build("minimize", loss, [&] {
    const SDVariables variables = variablesToTrain(loss, options.variables);
    return descend(variables, gradients(loss, variables), updater, options);
  });
}

template std::vector<Update> minimize(const Argument&, const Updater&, const MinimizeOptions&);

std::vector<Update> minimize(const Argument& loss, const Adam& updater, const MinimizeOptions& options) {
  return minimize(loss, Updater(updater), options);
}

std::vector<Update> applyGradients(const SDVariables& gradients, const Updater& updater,
                                   const MinimizeOptions& options, std::source_location location) {
  const SDVariables variables = options.variables.list().value_or(SDVariables());
  located({"applyGradients", location}, [&] {
    if (variables.empty() || variables.size() != gradients.size()) {
      fail("it takes a gradient for each of options.variables, but has {} for {}", gradients.size(),
           variables.size());
    }
  });
  return build("applyGradients", {variables.front(), location}, [&] {
    requireTrainable(graphOf(variables.front()), variables);
    SDVariables checked;
    for (std::size_t i = 0; i < variables.size(); ++i) {
      const Input w(variables[i], "var");
      const Input gradient(gradients[i], "gradient");
      w.requireType(types::differentiable);
      gradient.requireSameTypeAs(w);
      gradient.requireShape(w.shape);
      checked.push_back(requireShapeOf(gradients[i], variables[i], "gradient"));
    }
    return descend(variables, checked, updater, options);
  });
}

void resetUpdaters(SameDiff& sd) {
  for (const SDVariable& variable : sd.variables()) {
    if (variable.variableType() == VariableType::State && namesUpdaterState(variable.name()))
      variable.setArray(NDArray::zeros(variable.shape(), variable.dataType()));
  }
}

}  // namespace dodiff
