#include "dodiff/autodiff/gradients.hpp"
#include "dodiff/autodiff/primitives.hpp"

#include "linalg/array/array_access.hpp"
#include "regions/branch.hpp"
#include "regions/tracer.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

/// Its arguments are the value, which it passes on; the inputs that its rule gives gradients to; and what the
/// rule takes from outside, so that a loop around it captures those too. The rule's parameters are the
/// gradient, the result, and those last.
class CustomGradient final : public DifferentialFunction {
 public:
  CustomGradient(const SDVariables& arguments, Attributes given)
      : DifferentialFunction(arguments), attributes_(std::move(given)) {
    if (parameters_.size() < 2 || results_.size() + parameters_.size() - 1 != arguments.size())
      fail("its arguments do not suit its attributes");
  }

  std::string_view opName() const override { return name_; }
  Attributes attributes() const override { return attributes_; }
  Types calculateOutputTypes(InputTypes inputs) const override { return {inputs[0]}; }
  void forward(InputArrays inputs, OutputArrays outputs) const override { copyValues(inputs[0], outputs[0]); }

  SDVariables doDiff(const SDVariables& gradients) const override {
    PassedList passed = {{parameters_[0], gradientAt(gradients, 0)}, {parameters_[1], outputVariable()}};
    for (std::size_t i = 2; i < parameters_.size(); ++i)
      passed.push_back({parameters_[i], arg(static_cast<int>(results_.size() + i - 1))});
    return joined(SDVariables(1), results_.empty() ? SDVariables() : addCall(passed, results_),
                  SDVariables(parameters_.size() - 2));
  }

 private:
  OpTraits plannerTraits() const override {
    OpTraits traits{.pure = false, .builtIn = false, .bypassed = ArgSet::only(0)};
    for (std::size_t i = 1 + results_.size(); i < args().size(); ++i) traits.shapeOnly.add(i);
    return traits;
  }
  Kernel prepareKernel(const KernelRequest& /*request*/) const override { return Kernel::view(); }
  std::unique_ptr<DifferentialFunction> remade(const SDVariables& arguments,
                                               const Attributes& given) const override {
    return std::make_unique<CustomGradient>(arguments, given);
  }

  Attributes attributes_;
  std::string name_ = attribute<std::string>(attributes_, "name");
  VariableList parameters_ =
      variablesAttribute(attributes_, "parameters", args().empty() ? SDVariable() : args().front());
  VariableList results_ = variablesAttribute(attributes_, "results", args().front());
};

}  // namespace

void registerCustomGradient(OpRegistry& registry) {
  registry.add(customOp("custom_gradient", makeOp<CustomGradient>));
}

}  // namespace detail

using namespace detail;

SDVariable customGradient(const std::string& opName, const Argument& value, const SDVariables& inputs,
                          const std::function<SDVariables(SDVariable, SDVariable)>& rule) {
  Tracer tracer({"customGradient", value.location()}, {value});
  tracer.require(rule != nullptr);
  const VariableList own = parametersOf(tracer.pass({value, value}));
  Graph& graph = graphOf(value);
  const std::size_t firstOfRule = graph.nodeCount();
  SDVariables slopes = rule(Access::handle(*own[0]), Access::handle(*own[1]));
  return tracer.finish([&] {
    Input(value, "value").requireType(types::differentiable);
    if (slopes.size() != inputs.size())
      fail("the rule returned {} gradients for {} inputs", slopes.size(), inputs.size());
    SDVariables arguments = {value};
    VariableList results;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      // An input with no gradient stays an argument, so that the gradient checker knows of it.
      if (slopes[i].empty() && (inputs[i].empty() || !types::differentiable.has(inputs[i].dataType())))
        continue;
      graph.member(inputs[i]);
      if (slopes[i].empty()) slopes[i] = zerosLike(inputs[i]);
      const Input slope(slopes[i], "gradient");
      slope.requireSameTypeAs(Input(inputs[i], "input"));
      slope.requireShape(inputs[i].shape());
      arguments.push_back(inputs[i]);
      results.push_back(tracer.members({slopes[i]}).front());
    }
    const PassedList captured = tracer.captured(results, own);
    SDVariable result =
        addNode<CustomGradient>(joined(arguments, argumentsOf(captured)),
                                {{"name", opName},
                                 {"parameters", variablesAttribute(joined(own, parametersOf(captured)))},
                                 {"results", variablesAttribute(results)}});
    graph.claimAsRule(firstOfRule);
    return result;
  });
}

SDVariable customGradient(const std::string& opName, const Argument& value, const SDVariables& inputs,
                          const std::function<SDVariables(SDVariable)>& rule) {
  std::function<SDVariables(SDVariable, SDVariable)> withResult;
  if (rule) withResult = [&](const SDVariable& gradient, const SDVariable&) { return rule(gradient); };
  return customGradient(opName, value, inputs, withResult);
}

}  // namespace dodiff
