#include "regions/trial.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "linalg/array/array_access.hpp"
#include "linalg/errors/error_context.hpp"
#include "primitives/nudge.hpp"
#include "regions/region_op.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

TensorType typeOf(const NDArray& array) { return {array.dataType(), array.shape()}; }

/// Its parameters are the nudges' gaps, and then the held variables. Its further arguments are the results as
/// they were first computed. Its body's results are those, and then the nudges.
class Trial final : public RegionOp {
 public:
  static constexpr std::string_view name = "trial";

  Trial(const SDVariables& arguments, const Attributes& given) : RegionOp(arguments, given) {
    bool suits = count_ <= results_.size() && results_.size() - count_ <= firstResult();
    for (std::size_t i = 0; suits && i < sites(); ++i) {
      const Node* nudge = results_[count_ + i]->creator;
      suits = nudge != nullptr && isNudge(*nudge) && nudge->inputs[1] == parameters()[i];
    }
    if (!suits) fail("its arguments do not suit its attributes");
  }

  std::string_view opName() const override { return name; }

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Types tried = typesOf(results_, inputs.first(firstResult()));
    for (std::size_t i = 0; i < count_; ++i) {
      const Input result(*this, inputs, static_cast<int>(firstResult() + i));
      result.requireType(types::differentiable);
      if (!mayEqual(result.type(), tried[i])) fail("{} is not of the type and shape of its trial", result);
    }
    return {inputs.begin() + static_cast<std::ptrdiff_t>(firstResult()), inputs.end()};
  }

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    for (std::size_t i = 0; i < count_; ++i) copyValues(inputs[firstResult() + i], outputs[i]);
    bool isMet = false;
    for (std::size_t i = 0; i < sites(); ++i)
      isMet = isMet || meets(i, typeOf(inputs[i]), rawData(inputs[i]));
    if (!isMet) return;
    try {
      const std::vector<NDArray> tried = evaluate(results_, inputs);
      for (std::size_t i = 0; i < count_; ++i)
        spoil(typeOf(outputs[i]), rawData(tried[i]), writableData(outputs[i]));
    } catch (const Error& error) {
      rethrowIfOutOfRoom(error);
    }
  }

 private:
  std::size_t firstResult() const { return parameters().size(); }
  std::size_t sites() const { return results_.size() - count_; }

  bool meets(std::size_t site, const TensorType& type, const void* gap) const {
    return GapSearch(*results_[count_ + site]->creator, type)(gap);
  }

  VariableList results() const override { return results_; }
  std::unique_ptr<DifferentialFunction> remade(const SDVariables& arguments,
                                               const Attributes& given) const override {
    return std::make_unique<Trial>(arguments, given);
  }

  OpTraits plannerTraits() const override {
    OpTraits traits = traitsOfBody();
    for (std::size_t i = 0; i < sites(); ++i) traits.shapeOnly.remove(i);
    for (std::size_t i = 0; i < firstResult(); ++i) traits.bypassed.add(i);
    return traits;
  }

  Kernel prepareKernel(const KernelRequest& request) const override {
    TrialStep trial{
        {}, {request.inputs.begin(), request.inputs.end()}, std::vector<std::optional<std::size_t>>(sites())};
    for (std::size_t i = 0; i < sites(); ++i) trial.nudges.push_back(results_[count_ + i]->creator);
    std::vector<Body> bodies;
    bodies.push_back(lowered("trial", results_, request.inputs, request));
    bodies.front().program.checksNonFinite = false;  // those are what it looks for
    return {.step = stepOf(std::move(trial), std::move(bodies))};
  }

  SDVariables differentiate(const SDVariables& gradients, const ArgSet& /*wanted*/) const override {
    return joined(SDVariables(firstResult()), gradients);
  }

  VariableList results_ = variables("results");
  std::size_t count_ = args().size() - firstResult();
};

}  // namespace

void spoil(const TensorType& type, const void* tried, void* result) {
  dispatch<types::floating>(realTypeOf(type.dataType), [&]<class T>() {
    T* parts = static_cast<T*>(result);
    for (std::size_t i = 0; i < byteCount(type.shape, type.dataType) / sizeof(T); ++i) {
      if (std::isfinite(parts[i]) && !std::isfinite(static_cast<const T*>(tried)[i]))
        parts[i] = std::numeric_limits<T>::quiet_NaN();
    }
  });
}

SDVariables addTrial(const VariableList& results, const VariableList& nudges, const VariableList& held) {
  PassedList passed;
  for (const Variable* nudge : nudges)
    passed.push_back({nudge->creator->inputs[1], nudge->creator->op->arg(1)});
  for (const Variable* each : held) passed.push_back({each, Access::handle(*each)});
  return addRegionOp<Trial>(passed, handlesOf(results),
                            {{"results", variablesAttribute(joined(results, nudges))}});
}

void registerTrial(OpRegistry& registry) { registry.add(customOp(Trial::name, makeOp<Trial>)); }

}  // namespace dodiff::detail
