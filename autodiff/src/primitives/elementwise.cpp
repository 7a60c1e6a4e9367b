#include "autodiff/elementwise.hpp"

#include <algorithm>

#include "autodiff/built_in_op.hpp"
#include "autodiff/rule_ops.hpp"
#include "autodiff/shared_kernels.hpp"

namespace dodiff::detail {
namespace {

class ElementwiseOp final : public DifferentialFunction {
 public:
  ElementwiseOp(const ElementFunction& function, SDVariables arguments)
      : DifferentialFunction(std::move(arguments)), function_(function) {}

  std::string_view opName() const override { return function_.name; }

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input first(*this, inputs, static_cast<int>(function_.conditions));
    Shape shape;
    for (int i = 0; std::cmp_less(i, function_.arity); ++i) {
      const Input input(*this, inputs, i, std::cmp_less(i, function_.conditions) ? "condition" : "");
      if (std::cmp_less(i, function_.conditions)) {
        input.requireType(types::boolean);
      } else {
        first.requireSameTypeAs(input);
      }
      const auto joint = broadcastShapes(shape, input.shape);
      if (!joint) failToBroadcast(inputs);
      shape = *joint;
    }
    first.requireType(function_.types);
    return {{function_.code(first.dataType).result, shape}};
  }

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    std::vector<Strides> strides;
    for (const NDArray& input : inputs) strides.push_back(stridesOver(input.shape(), outputs[0].shape()));
    mapRuns(function_.code(inputs.back().dataType()), inputs, strides, outputs[0]);
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariables arguments = args();
    if (function_.doDiff == nullptr) return SDVariables(arguments.size());
    const auto mirrored = [&](const SDVariable& g) {
      return !g.empty() && function_.holomorphic ? conjIfComplex(g) : g;
    };
    SDVariables results = function_.doDiff(mirrored(gradientAt(gradients, 0)), arguments, outputVariable());
    for (std::size_t i = 0; i < results.size(); ++i) {
      results[i] = mirrored(results[i]);
      const auto mayStretchIt = [&](const SDVariable& other) {
        return !other.isSame(arguments[i]) && other.shape().rank() != 0;
      };
      if (!results[i].empty() && std::ranges::any_of(arguments, mayStretchIt))
        results[i] = collect(results[i], arguments[i]);
    }
    return results;
  }

 private:
  SDVariables batched(const Batching& batching) const override { return batching.broadcasting(); }

  OpTraits plannerTraits() const override {
    OpTraits traits;
    for (std::size_t i = 0; i < function_.arity && function_.doDiff == nullptr; ++i) traits.flat.add(i);
    if (function_.singularity != nullptr) traits.singularity = function_.singularity(args());
    // A few numbers are stored for nothing while the step waits for its chain of results.
    const auto isFew = [](const SDVariable& x) {
      return isKnown(x.shape()) && x.shape().elementCount() <= fewTerms;
    };
    const SDVariables& arguments = Access::arguments(*this);
    const DataType type = arguments.back().dataType();
    traits.costly = function_.code(type).cost >= approximationCost && std::ranges::all_of(arguments, isFew);
    traits.adds = function_.adds && arguments[0].shape().rank() != 0;  // scalars are spared their traits
    return traits;
  }

  std::unique_ptr<DifferentialFunction> remade(const SDVariables& arguments,
                                               const Attributes& /*given*/) const override {
    return std::make_unique<ElementwiseOp>(function_, arguments);
  }

  Kernel prepareKernel(const KernelRequest& request) const override {
    std::vector<Walked> operands;
    operands.reserve(function_.arity);
    for (const TensorType& input : request.inputs)
      operands.push_back({operands.size(), stridesOver(input.shape, request.outputs[0].shape)});
    const NDArray* condition =
        function_.conditions != 0 && request.passes.simplify ? request.constants[0] : nullptr;
    if (condition != nullptr && condition->elementCount() == 1) {
      const auto& [input, strides] = operands[condition->item<bool>() ? 1 : 2];
      return copyKernel(request, {0, strides}, input);
    }
    return elementwiseKernel(function_.code(request.inputs.back().dataType), request, operands);
  }

  [[noreturn]] void failToBroadcast(InputTypes inputs) const {
    std::string shapes;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      shapes += fmt::format("{}{} {}", i == 0 ? "" : " and ", Input(*this, inputs, i), inputs[i].shape);
    }
    fail("{} do not broadcast: from the last axis back, sizes must be equal or 1", shapes);
  }

  const ElementFunction& function_;
};

}  // namespace

SDVariable applyElementwise(std::string_view caller, const ElementFunction& function,
                            std::initializer_list<Operand> operands) {
  // Numbers take their type from the first variable or array that is not a condition.
  const auto* typed = std::find_if(operands.begin() + function.conditions, operands.end(),
                                   [](const Operand& operand) { return !operand.number(); });
  const auto* anchor = std::ranges::find_if(operands, &Operand::isVariable);
  if (typed == operands.end() || anchor == operands.end()) {
    located({caller, operands.begin()->variable().location()}, [&] {
      if (typed == operands.end())
        fail("plain numbers have no type of their own; make one of them a constant");
      failOnArraysAlone();
    });
  }
  return build(caller, anchor->variable(), [&] {
    const SDVariable like = typed->beside(anchor->variable());
    SDVariables arguments;
    arguments.reserve(operands.size());
    for (const Operand& operand : operands)
      arguments.push_back(&operand == typed ? like : operand.beside(like));
    return addNode(std::make_unique<ElementwiseOp>(function, std::move(arguments)));
  });
}

bool isElementwise(const DifferentialFunction& op) {
  return dynamic_cast<const ElementwiseOp*>(&op) != nullptr;
}

void registerElementwise(OpRegistry& registry, const ElementFunction& function) {
  const auto make = [&function](const SDVariables& arguments, const Attributes& /*attributes*/) {
    return std::make_unique<ElementwiseOp>(function, arguments);
  };
  registerOp(registry, customOp(function.name, make), function.arity);
}

}  // namespace dodiff::detail
