#include "autodiff/premise.hpp"

#include <algorithm>

#include "autodiff/prepared_op.hpp"
#include "graph/body.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

/// Its arguments are x, the pinned variables, and the shaped ones, whose sizes it lists one after another.
class OnPremise final : public PreparedOp<OnPremise> {
 public:
  static constexpr std::string_view name = "premise";
  static constexpr std::size_t arity = anyArity;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const TensorType x = Input(*this, inputs, 0).type();
    auto next = sizes_.begin();
    for (int i = 1 + pinned_; i < std::ssize(inputs); ++i) {
      const Input fed(*this, inputs, i);
      if (sizes_.end() - next < fed.shape.rank()) fail("its arguments do not suit its attributes");
      const Shape shape = std::vector(next, next + fed.shape.rank());
      next += fed.shape.rank();
      if (!mayEqual(fed.shape, shape))
        fail("{} has shape {}, but the sparsity pattern was found for {}", fed, fed.shape, shape);
    }
    return {x};
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    SDVariables arguments = args();
    arguments[0] = gradientAt(gradients, 0);
    SDVariables results(arguments.size());
    results[0] = addNode<OnPremise>(arguments, attributes());
    return results;
  }

 private:
  SDVariables batched(const Batching& batching) const override {
    SDVariables arguments = {batching[0]};
    while (arguments.size() < args().size()) arguments.push_back(batching.entryLike(arguments.size()));
    return batching.again(arguments);
  }

  OpTraits plannerTraits() const override {
    OpTraits traits{.readsConstants = attribute<bool>("readsConstants")};
    for (int i = static_cast<int>(args().size()); i-- > 1;) {
      traits.shapeOnly.add(i);
      if (i <= pinned_) traits.pinned.add(i);
    }
    return traits;
  }

  Kernel prepareKernel(const KernelRequest& /*request*/) const override { return Kernel::view(); }

  int pinned_ = std::clamp(attribute<int>("pinned"), 0, static_cast<int>(args().size()));
  std::vector<std::int64_t> sizes_ = attribute<std::vector<std::int64_t>>("sizes");
};

}  // namespace

bool isFixedConstant(const Variable& variable) {
  return variable.kind == VariableType::Constant && &variable != variable.graph->runContext().training &&
         (variable.number || !types::differentiable.has(variable.type.dataType));
}

SDVariable onPremise(const SDVariable& x, const Premise& premise) {
  SDVariables arguments = joined(SDVariables{x}, handlesOf(premise.pinned));
  std::vector<std::int64_t> sizes;
  for (const auto& [variable, shape] : premise.shaped) {
    arguments.push_back(Access::handle(*variable));
    sizes.insert(sizes.end(), shape.begin(), shape.end());
  }
  if (arguments.size() == 1) return x;
  return addNode<OnPremise>(arguments, {{"pinned", std::ssize(premise.pinned)},
                                        {"reason", premise.reason},
                                        {"sizes", sizes},
                                        {"readsConstants", premise.readsConstants}});
}

void requireUnpinned(const Node& node, const std::function<bool(const Variable*)>& changes) {
  if (node.traits.pinned.empty()) return;
  for (const Variable* variable : chosen(node.inputs, node.traits.pinned)) {
    if (changes(variable))
      fail("\"{}\" {}", variable->name, attribute<std::string>(node.op->attributes(), "reason"));
  }
}

void registerPremise(OpRegistry& registry) { registerOps<OnPremise>(registry); }

}  // namespace dodiff::detail
