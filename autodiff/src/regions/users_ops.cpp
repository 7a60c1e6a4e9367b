#include "autodiff/users_ops.hpp"

#include <algorithm>

#include "regions/region_op.hpp"

namespace dodiff::detail {

std::unique_ptr<DifferentialFunction> remadeOp(const DifferentialFunction& original,
                                               const SDVariables& arguments, const Attributes& attributes) {
  std::unique_ptr<DifferentialFunction> op = Access::remade(original, arguments, attributes);
  const DifferentialFunction* made = op.get();
  return made != nullptr && typeid(*made) == typeid(original) ? std::move(op) : nullptr;
}

bool isUsers(const Node& node) {
  const DifferentialFunction& op = *node.op;
  return !node.traits.builtIn || (!node.traits.holdsRegion && !remadeOp(op, op.args(), op.attributes()));
}

bool hasUsersRule(const Node& node) {
  if (isUsers(node)) return true;
  const RegionOp* holder = regionOpOf(node);
  return holder != nullptr && std::ranges::any_of(nodesOf(holder->body(), carriesGradient),
                                                  [](const Node* inner) { return hasUsersRule(*inner); });
}

}  // namespace dodiff::detail
