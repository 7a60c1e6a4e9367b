#include "transforms/rebound_op.hpp"

#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/built_in_op.hpp"
#include "graph/body.hpp"
#include "transforms/rewriter.hpp"

namespace dodiff::detail {
namespace {

class ReboundOp final : public DifferentialFunction {
 public:
  ReboundOp(const DifferentialFunction& original, const SDVariables& arguments)
      : DifferentialFunction(arguments), original_(original) {}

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

  /// The original's rule speaks of its own arguments and outputs, so it is applied to those and then
  /// rewritten.
  SDVariables doDiff(const SDVariables& gradients) const override {
    Graph& graph = graphOf(arg());
    return build({opName()}, graph, [&] {
      Replacements replacements;
      const VariableList from = membersOf(graph, joined(original_.args(), original_.outputVariables()));
      const VariableList to = membersOf(graph, joined(args(), outputVariables()));
      for (std::size_t i = 0; i < from.size(); ++i) replacements.emplace(from[i], to[i]);

      // A gradient may be one of the original's arguments, or read them, and must stay as it is.
      SDVariables standIns;
      for (const SDVariable& gradient : gradients) {
        standIns.push_back(identityOf(gradient));
        replacements.emplace(&graph.member(standIns.back()), &graph.member(gradient));
      }
      SDVariables slopes = original_.doDiff(standIns);
      SDVariables given = slopes;
      std::erase_if(given, [](const SDVariable& slope) { return slope.empty(); });
      const VariableList images = rewrite(membersOf(graph, given), replacements);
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
  std::unique_ptr<DifferentialFunction> remade(const SDVariables& arguments,
                                               const Attributes& /*given*/) const override {
    return reboundOp(original_, arguments);
  }

  const DifferentialFunction& original_;
};

}  // namespace

std::unique_ptr<DifferentialFunction> reboundOp(const DifferentialFunction& original,
                                                const SDVariables& arguments) {
  return std::make_unique<ReboundOp>(original, arguments);
}

}  // namespace dodiff::detail
