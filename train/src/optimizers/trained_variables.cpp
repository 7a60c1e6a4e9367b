#include "optimizers/trained_variables.hpp"

#include <utility>

#include "autodiff/attributes.hpp"
#include "solvers/chosen_variables.hpp"

namespace dodiff::detail {

VariableSet onlyGathered(const SDVariable& loss) {
  VariableSet gathered;
  VariableSet others;
  for (const Node* node : nodesBehind({loss})) {
    const bool isGather = node->traits.builtIn && node->op->opName() == "gather";
    // A body reads what it captures under that variable's own name.
    const auto parameters = node->traits.isControlFlow()
                                ? attribute<std::vector<std::int64_t>>(node->op->attributes(), "parameters")
                                : std::vector<std::int64_t>();
    const auto isCapture = [&](std::size_t i) {
      return i < parameters.size() && std::cmp_equal(parameters[i], node->inputs[i]->id);
    };
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      if (carriesGradient(*node, i) && !isCapture(i)) (isGather ? gathered : others).insert(node->inputs[i]);
    }
  }
  std::erase_if(gathered, [&](const Variable* each) { return others.contains(each); });
  return gathered;
}

}  // namespace dodiff::detail
