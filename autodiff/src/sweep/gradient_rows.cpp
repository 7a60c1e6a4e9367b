#include "autodiff/gradient_rows.hpp"

#include <algorithm>

#include "autodiff/attributes.hpp"
#include "autodiff/build.hpp"
#include "autodiff/region.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/shape_rules.hpp"

namespace dodiff::detail {
namespace {

bool isBuiltIn(const Node* node, std::string_view opName) {
  return node != nullptr && node->traits.builtIn && node->op->opName() == opName;
}

/// A user's sum may broadcast, unless the shapes show that it does not.
bool addsAlike(const Node& node) {
  return node.traits.adds &&
         (isBuiltIn(&node, "accumulate") ||
          (isKnown(node.inputs[0]->type.shape) && node.inputs[0]->type == node.inputs[1]->type));
}

}  // namespace

int GradientRows::axis() const {
  return normalizeAxis(attribute<int>(node_->op->attributes(), "axis"), node_->outputs[0]->type.shape.rank());
}

bool GradientRows::isPadded() const { return node_->op->attributes().contains("padded"); }

SDVariable GradientRows::addedTo(const SDVariable& x, const SDVariable& indices, const SDVariable& rows,
                                 bool padded) const {
  Attributes attributes = node_->op->attributes();
  if (padded) attributes["padded"] = true;
  return addNode(Access::remade(*node_->op, {x, indices, rows}, attributes));
}

std::vector<GradientRows> rowsOf(const SDVariable& gradient, std::size_t firstNode) {
  std::vector<GradientRows> terms;
  VariableSet seen;
  int repeatsLeft = 16;  // sums that share terms could have exponentially many
  for (VariableList left = {&Access::variable(gradient)}; !left.empty();) {
    const Variable* next = left.back();
    left.pop_back();
    const Node* node = next->creator;
    if (node == nullptr || node->id < firstNode || !mayEqual(next->type.shape, gradient.shape())) return {};
    if (node->traits.addsRowsToZeros) {
      terms.emplace_back(*node);
    } else if ((addsAlike(*node) || isBuiltIn(node, "identity")) &&
               (seen.insert(next).second || repeatsLeft-- > 0)) {
      left.insert(left.end(), node->inputs.begin(), node->inputs.end());
    } else {
      return {};
    }
  }
  std::ranges::reverse(terms);
  return terms;
}

bool isZeros(const SDVariable& x) {
  const Node* node = Access::variable(x).creator;
  if (!isBuiltIn(node, "broadcast_to") || !node->inputs[0]->number) return false;
  const NDArray& number = node->inputs[0]->value;
  const std::span bytes(static_cast<const std::byte*>(rawData(number)), byteCount(number));
  return std::ranges::count(bytes, std::byte{}) == std::ssize(bytes);
}

}  // namespace dodiff::detail
