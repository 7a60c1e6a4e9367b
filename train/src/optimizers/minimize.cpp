#include "dodiff/train/minimize.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/rule_ops.hpp"
#include "optimizers/descent.hpp"
#include "solvers/chosen_variables.hpp"

namespace dodiff {

using namespace detail;

namespace {

std::vector<Update> updatesOf(Descent descent) {
  requireUnspent(descent);
  descent.keeper.claim();
  return std::move(descent.updates);
}

}  // namespace

template <class>
std::vector<Update> minimize(const Argument& loss, const Updater& updater, const MinimizeOptions& options) {
  return build("minimize", loss, [&] { return updatesOf(descend(loss, updater, options)); });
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
    return updatesOf(descend(variables, checked, updater, options));
  });
}

void resetUpdaters(SameDiff& sd) {
  for (const SDVariable& variable : sd.variables()) {
    if (variable.variableType() == VariableType::State && namesUpdaterState(variable.name()))
      variable.setArray(NDArray::zeros(variable.shape(), variable.dataType()));
  }
}

}  // namespace dodiff
