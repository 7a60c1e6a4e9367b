#include "autodiff/rebound_op.hpp"

#include <ranges>

#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/built_in_op.hpp"
#include "autodiff/users_ops.hpp"
#include "graph/body.hpp"

namespace dodiff::detail {
namespace {

class ReboundOp final : public DifferentialFunction {
 public:
  ReboundOp(const DifferentialFunction& copied, const SDVariables& arguments,
            std::shared_ptr<const Replacements> replacements)
      : DifferentialFunction(arguments),
        earlier_(dynamic_cast<const ReboundOp*>(&copied)),
        original_(earlier_ == nullptr ? copied : earlier_->original_),
        replacements_(std::move(replacements)) {}

  std::string_view opName() const override { return original_.opName(); }
  int opNum() const override { return original_.opNum(); }
  OpType opType() const override { return original_.opType(); }
  Attributes attributes() const override { return original_.attributes(); }
  bool isStraightThrough() const override { return original_.isStraightThrough(); }

  Types calculateOutputTypes(InputTypes inputs) const override {
    return original_.calculateOutputTypes(inputs);
  }
  void forward(InputArrays inputs, OutputArrays outputs) const override {
    original_.forward(inputs, outputs);
  }

  /// The original's rule speaks of its own arguments and outputs. So it is applied to those, and then
  /// rewritten as the op was, copy by copy.
  SDVariables doDiff(const SDVariables& gradients) const override {
    Graph& graph = graphOf(arg());
    return build({opName()}, graph, [&] {
      // A gradient may be one of the original's arguments, or read them, and must stay as it is.
      SDVariables standIns;
      for (const SDVariable& gradient : gradients) standIns.push_back(identityOf(gradient));
      SDVariables slopes = original_.doDiff(standIns);
      SDVariables given = slopes;
      std::erase_if(given, [](const SDVariable& slope) { return slope.empty(); });

      std::vector<const ReboundOp*> copies;
      for (const ReboundOp* copy = this; copy != nullptr; copy = copy->earlier_) copies.push_back(copy);
      VariableList images = membersOf(graph, given);
      for (const ReboundOp* copy : std::views::reverse(copies)) images = copy->rewritten(images, standIns);
      auto image = images.begin();
      for (SDVariable& slope : slopes) {
        if (!slope.empty()) slope = Access::handle(**image++);
      }
      return slopes;
    });
  }

 private:
  OpTraits plannerTraits() const override { return Access::traits(original_); }
  Kernel prepareKernel(const KernelRequest& request) const override {
    return Access::prepare(original_, request);
  }

  /// From the rule of the op that this one was copied from.
  VariableList rewritten(const VariableList& slopes, const SDVariables& kept) const {
    const DifferentialFunction& copied = earlier_ == nullptr ? original_ : *earlier_;
    const Graph& graph = graphOf(arg());
    const VariableList from = membersOf(graph, joined(copied.args(), copied.outputVariables(), kept));
    const VariableList to = membersOf(graph, joined(args(), outputVariables(), kept));
    Replacements all = *replacements_;
    for (std::size_t i = 0; i < from.size(); ++i) all[from[i]] = to[i];
    return rewrite(slopes, std::move(all));
  }

  const ReboundOp* earlier_;  // if this is a copy of a copy
  const DifferentialFunction& original_;
  std::shared_ptr<const Replacements> replacements_;
};

}  // namespace

std::unique_ptr<DifferentialFunction> reboundOp(const DifferentialFunction& original,
                                                const SDVariables& arguments, const Attributes& attributes,
                                                std::shared_ptr<const Replacements> replacements) {
  if (auto op = remadeOp(original, arguments, attributes)) return op;
  return std::make_unique<ReboundOp>(original, arguments, std::move(replacements));
}

}  // namespace dodiff::detail
