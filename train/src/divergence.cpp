#include "divergence.hpp"

#include <algorithm>
#include <cmath>

#include "autodiff/graph.hpp"
#include "linalg/fail.hpp"
#include "real_parts.hpp"

namespace dodiff::detail {
namespace {

std::int64_t countNonFinite(const SDVariable& variable) {
  const NDArray& value = Access::variable(variable).value;
  if (!types::differentiable.has(value.dataType())) return 0;
  return withParts(value, [](auto parts) {
    return std::ranges::count_if(parts, [](auto x) { return !std::isfinite(x); });
  });
}

}  // namespace

void explainLoss(const SDVariable& loss, const PlanSpec& spec) {
  const auto value = evaluateReference({loss}, spec.feeds, {*spec.training}).front().toDouble();
  if (std::isfinite(value)) return;

  Graph& graph = graphOf(loss);
  const auto lock = graph.lock();
  const bool wasChecking = std::exchange(graph.checksNonFinite, true);
  std::string cause;
  try {
    loss.sameDiff()
        .compile({.feeds = spec.feeds, .outputs = {spec.outputs.front()}, .training = spec.training})
        .run();
  } catch (const Error& error) {
    cause = error.what();
  } catch (...) {
    graph.checksNonFinite = wasChecking;
    throw;
  }
  graph.checksNonFinite = wasChecking;
  fail("the loss is {}{}: {}", std::isnan(value) ? "NaN" : "infinite",
       spec.updates.empty() ? "" : ", so the step was not taken", cause);
}

DivergenceCheck::DivergenceCheck(const std::vector<Update>& updates) {
  for (const Update& update : updates) counts_.emplace_back(update.variable, countNonFinite(update.variable));
}

void DivergenceCheck::check(std::int64_t step) const {
  for (const auto& [variable, count] : counts_) {
    if (countNonFinite(variable) <= count) continue;
    fail(
        "after step {}, \"{}\" has NaN or an infinity; with setNonFiniteCheck, a run stops at the op that "
        "makes it",
        step, variable.name());
  }
}

}  // namespace dodiff::detail
