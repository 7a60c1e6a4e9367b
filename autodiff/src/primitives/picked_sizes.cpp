#include "autodiff/of_shape.hpp"
#include "autodiff/rule_ops.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

/// Its axis i has the size of axis `axes[i]` of its argument i.
class PickedSizes final : public OfShape<PickedSizes> {
 public:
  static constexpr std::string_view name = "picked_sizes";
  static constexpr std::size_t arity = anyArity;
  using OfShape::OfShape;

  Types calculateOutputTypes(InputTypes inputs) const override {
    std::vector<std::int64_t> sizes;
    for (const int axis : attribute<Axes>("axes")) {
      const Input like(*this, inputs, static_cast<int>(sizes.size()));
      sizes.push_back(like.shape[like.axis(axis)]);
    }
    return {{DataType::Bool, sizes}};
  }
};

}  // namespace

SDVariable likeAxes(const std::vector<AxesOf>& parts) {
  SDVariables arguments;
  std::vector<std::int64_t> axes;
  for (const AxesOf& part : parts) {
    arguments.insert(arguments.end(), part.axes.size(), part.variable);
    axes.insert(axes.end(), part.axes.begin(), part.axes.end());
  }
  if (arguments.empty()) return scalarLike(parts.front().variable, 0);
  return addNode<PickedSizes>(arguments, {{"axes", axes}});
}

void registerPickedSizes(OpRegistry& registry) { registerOps<PickedSizes>(registry); }

}  // namespace dodiff::detail
