#include "dodiff/validation/test_case.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "dodiff/autodiff/gradients.hpp"

#include "autodiff/build.hpp"
#include "autodiff/region.hpp"
#include "io/saved_model.hpp"
#include "linalg/array/type_set.hpp"
#include "rounding.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// Puts back the states that a run has changed by itself: running statistics, and the count of draws.
class SavedStates {
 public:
  explicit SavedStates(const SameDiff& sd) {
    for (const SDVariable& variable : sd.variables()) {
      if (variable.variableType() == VariableType::State) states_.emplace_back(variable, variable.getArr());
    }
  }

  void runAndRestore(Plan& plan) const {
    plan.run();  // one that throws changes none
    for (const auto& [state, value] : states_) state.setArray(value);
  }

 private:
  std::vector<std::pair<SDVariable, NDArray>> states_;
};

/// A result that cancels to nothing still has the rounding of its terms, whose size is taken to be 1.
bool agreesWithReference(const NDArray& planned, const NDArray& reference) {
  return allClose(planned, reference) ||
         allClose(planned, reference, {.absolute = roundingIn(reference.dataType())});
}

Report bothAreClose(const NDArray& planned, const NDArray& reference, const NDArray& expected,
                    const Tolerance& tolerance) {
  const Report report = allClose(planned, expected, tolerance);
  return report ? allClose(reference, expected, tolerance) : report;
}

/// Goes through all of save and load but the disk.
std::vector<std::string> failuresOnceLoaded(const SDVariables& outputs, const std::vector<NDArray>& expected,
                                            const Arrays& feeds, bool training,
                                            const std::optional<OpRegistry>& ownOps) {
  const Graph& graph = graphOf(outputs.front());
  if (!ownOps && std::ranges::any_of(graph.nodes(), [](const auto& node) { return isOwnOp(*node->op); }))
    return {};
  std::vector<NDArray> values;
  try {
    const SameDiff loaded = rebuild(flatten(graph), ownOps.value_or(OpRegistry()));
    SDVariables twins;
    for (const SDVariable& output : outputs) twins.push_back(loaded.getVariable(output.name()));
    values = evaluateReference(twins, feeds, {.training = training});
  } catch (const Error& error) {
    return {fmt::format("the graph cannot be saved and loaded: {}", error.what())};
  }
  std::vector<std::string> failures;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (const Report report = allClose(values[i], expected[i], {0, 0}); !report)
      failures.push_back(
          fmt::format("\"{}\" differs once saved and loaded: {}", outputs[i].name(), report.text()));
  }
  return failures;
}

bool isDifferentiable(const SDVariable& variable) { return types::differentiable.has(variable.dataType()); }

}  // namespace

TestCase::TestCase(const Argument& y) : y_(y), gradientCheck_(GradCheckOptions()) {}

TestCase& TestCase::feed(const std::string& placeHolder, const NDArray& array) {
  feeds_[placeHolder] = array;
  return *this;
}

TestCase& TestCase::feeds(const Arrays& arrays) {
  for (const auto& [name, array] : arrays) feed(name, array);
  return *this;
}

TestCase& TestCase::expected(const NDArray& value, const Tolerance& tolerance) {
  return expected(y_, value, tolerance);
}

TestCase& TestCase::expected(const SDVariable& variable, const NDArray& value, const Tolerance& tolerance) {
  expectations_.push_back({variable, false, value, tolerance});
  return *this;
}

TestCase& TestCase::expectedGradient(const SDVariable& x, const NDArray& value, const Tolerance& tolerance) {
  expectations_.push_back({x, true, value, tolerance});
  return *this;
}

TestCase& TestCase::gradientCheck(const GradCheckOptions& options) {
  gradientCheck_ = options;
  training_ = training_ || options.training;
  return *this;
}

TestCase& TestCase::noGradientCheck() {
  gradientCheck_.reset();
  return *this;
}

TestCase& TestCase::training() {
  training_ = true;
  return *this;
}

TestCase& TestCase::ownOps(const OpRegistry& registry) {
  ownOps_ = registry;
  return *this;
}

std::vector<std::string> TestCase::failuresOfValues() const {
  Graph& graph = graphOf(y_);
  const Transaction uncommitted(graph, {"TestCase", y_.location()});
  SDVariables outputs;
  for (const Expectation& each : expectations_)
    outputs.push_back(each.ofGradient ? grad(y_, each.variable) : each.variable);
  outputs.push_back(y_);
  if (gradientCheck_ && isDifferentiable(y_)) {
    const std::optional<SDVariables>& chosen = gradientCheck_->variables.list();
    std::ranges::copy(gradients(y_, chosen ? *chosen : checkedLeaves(y_)), std::back_inserter(outputs));
  }

  const std::vector<NDArray> references = evaluateReference(outputs, feeds_, {.training = training_});
  const SavedStates states(y_.sameDiff());
  Plan plan = y_.sameDiff().compile({.feeds = feeds_, .outputs = outputs, .training = training_});
  std::vector<std::string> failures;
  // The second run shows a kernel that counts on fresh memory, or spoils its inputs.
  for (const std::string_view run : {"", " in its second run"}) {
    states.runAndRestore(plan);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const NDArray value = plan.output(static_cast<int>(i));
      if (!agreesWithReference(value, references[i])) {
        failures.push_back(fmt::format("the plan's \"{}\"{} is not the reference evaluator's: {}",
                                       outputs[i].name(), run, allClose(value, references[i]).text()));
      }
      if (i >= expectations_.size()) continue;
      const Expectation& wanted = expectations_[i];
      if (const Report report = bothAreClose(value, references[i], wanted.value, wanted.tolerance); !report) {
        failures.push_back(fmt::format("{}\"{}\"{} is not as expected: {}",
                                       wanted.ofGradient ? "the gradient for " : "", wanted.variable.name(),
                                       run, report.text()));
      }
    }
    if (!failures.empty()) return failures;
  }
  return failuresOnceLoaded(outputs, references, feeds_, training_, ownOps_);
}

Report TestCase::run() const {
  std::vector<std::string> failures =
      located({"TestCase", y_.location()}, [&] { return failuresOfValues(); }, Inner::Keep);
  if (gradientCheck_ && isDifferentiable(y_)) {
    GradCheckOptions options = *gradientCheck_;
    options.training = training_;
    if (const GradCheckReport report = checkGradients(y_, feeds_, options); !report)
      failures.push_back(report.text());
  }
  if (failures.empty()) return {true, "the test case passed"};
  return {false, fmt::format("{}", fmt::join(failures, "\n"))};
}

}  // namespace dodiff
