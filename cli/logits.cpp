#include "logits.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "linalg/array/shape_rules.hpp"

namespace dodiff::cli {
namespace {

/// The axis of the op's result that is this one of its argument.
std::optional<int> axisAfter(const DifferentialFunction& op, int axis) {
  const Shape from = op.arg().shape();
  const Shape to = op.outputVariable().shape();
  if (op.opName() == "identity") return axis;
  if (op.opName() == "permute") {
    const auto order = attributeOf<std::vector<std::int64_t>>(op.attributes(), "order");
    const auto isIt = [&](std::int64_t each) { return each == axis || each == axis - from.rank(); };
    return std::ranges::find_if(order, isIt) - order.begin();
  }
  return sameAxis(from, axis, to);
}

}  // namespace

std::optional<int> sameAxis(const Shape& from, int axis, const Shape& to) {
  const auto step = [](const Shape& shape, int at) {
    return detail::subShape(shape, at + 1, shape.rank()).elementCount();
  };
  for (int each = to.rank(); each-- > 0;) {
    if (to[each] == from[axis] && step(to, each) == step(from, axis)) return each;
  }
  return {};
}

bool onlyRearranges(std::string_view op) {
  static const std::set<std::string_view> names = {"expand_dims", "identity",     "merge_axes", "permute",
                                                   "reshape",     "reshape_like", "split_axis", "squeeze"};
  return names.contains(op);
}

Logits logitsOf(const SDVariable& output, const Names& opNames) {
  std::vector<const DifferentialFunction*> after;
  const DifferentialFunction* last = output.creator();
  for (; last != nullptr && onlyRearranges(last->opName()); last = last->arg().creator())
    after.push_back(last);
  if (last == nullptr || std::ranges::count(opNames, last->opName()) == 0)
    return {output, output.shape().rank() - 1};

  Logits logits{last->arg(), last->arg().shape().rank() - 1};
  for (const DifferentialFunction* op : std::views::reverse(after)) {
    SDVariables arguments = op->args();
    arguments[0] = logits.values;
    logits.values = output.sameDiff()
                        .addOp(builtInOps().find(op->opName())->factory(arguments, op->attributes()), {})
                        .outputVariable();
    if (logits.classAxis && *logits.classAxis >= 0) logits.classAxis = axisAfter(*op, *logits.classAxis);
  }
  return logits;
}

}  // namespace dodiff::cli
