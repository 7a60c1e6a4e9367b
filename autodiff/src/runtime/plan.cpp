#include "dodiff/autodiff/plan.hpp"

#include <algorithm>

#include "linalg/errors/call_site.hpp"
#include "linalg/errors/error_context.hpp"
#include "linalg/errors/fail.hpp"
#include "passes/lower.hpp"
#include "passes/reference.hpp"
#include "runtime/compile.hpp"

namespace dodiff {

namespace {

SDVariable newestIn(const PlanSpec& spec) {
  SDVariables all = spec.outputs;
  for (const Update& update : spec.updates) all.insert(all.end(), {update.variable, update.value});
  const auto placeOf = [](const SDVariable& handle) { return detail::Access::variable(handle).id; };
  return all.empty() ? SDVariable() : std::ranges::max(all, {}, placeOf);
}

}  // namespace

Plan detail::Access::framelessPlan(Graph& graph, const PlanSpec& spec) {
  const Bindings bindings = bindFeeds(graph, spec.feeds);
  VariableList written = varsWrittenBy(graph, spec.updates);
  Program program = lower(graph, membersOf(graph, spec.outputs), bindings, spec.updates,
                          spec.training.value_or(!written.empty()));
  program.passes = spec.passes;
  return {graph.shared_from_this(), compiled(std::move(program)), newestIn(spec), std::move(written)};
}

Plan SameDiff::compile(const PlanSpec& spec, Location location) {
  const auto lock = graph().lock();
  const auto make = [&] {
    Plan plan = detail::Access::framelessPlan(*graph_, spec);
    plan.executable_->allocate();
    plan.executable_->bind(bindFeeds(*graph_, spec.feeds));
    return plan;
  };
  return detail::located({"compile", location}, make, detail::Inner::Keep);
}

Plan::Plan(std::shared_ptr<detail::Graph> graph, std::unique_ptr<detail::Executable> executable,
           SDVariable newest, detail::VariableList written)
    : graph_(std::move(graph)),
      executable_(std::move(executable)),
      newest_(std::move(newest)),
      written_(std::move(written)) {}

Plan detail::Access::unowningPlan(std::unique_ptr<Executable> executable) {
  return {nullptr, std::move(executable), {}, {}};
}

Plan::Plan(Plan&& other) noexcept = default;
Plan& Plan::operator=(Plan&& other) noexcept = default;
Plan::~Plan() = default;

detail::Executable& Plan::executable() const {
  if (!executable_) detail::fail("this Plan has been moved from");
  if (!newest_.empty() && detail::Access::isGone(newest_))
    detail::fail("this Plan computes variables that were made in a call that failed");
  return *executable_;
}

detail::Executable& Plan::runnable() const {
  detail::Executable& ready = executable();
  for (const detail::Variable* var : written_) {
    if (!var->frozen) continue;
    detail::fail(
        "this Plan writes \"{}\", which has been frozen since; compile another, or thaw it with "
        "convertToVariable",
        detail::Access::handle(*var).name());
  }
  return ready;
}

void Plan::run() { runnable().run(nullptr); }

void Plan::bind(const std::string& placeHolder, const NDArray& array) {
  detail::Executable& bound = executable();
  const auto lock = graph_->lock();
  bound.bind(placeHolderNamed(*graph_, placeHolder), array);
}

NDArray Plan::output(int index) const {
  const std::vector<NDArray>& outputs = executable().outputs();
  if (index < 0 || index >= std::ssize(outputs)) {
    detail::fail("the plan has no output {}: its PlanSpec listed {}", index, outputs.size());
  }
  return outputs[index];
}

Plan Plan::clone() const {
  return {graph_, detail::reportingLackOfMemory([&] { return executable().clone(); }), newest_, written_};
}

PlanDescription Plan::describe() const {
  const detail::Executable& described = executable();
  const auto lock = graph_->lock();
  return described.describe();
}

PlanProfile Plan::profile(int runs) {
  if (runs < 1) detail::fail("profile: it needs at least one run, not {}", runs);
  PlanProfile profile{describe().steps, {}};
  detail::Timing timing;
  timing.instants.reserve(profile.steps.size() + 1);
  const auto start = std::chrono::steady_clock::now();
  for (int run = 0; run < runs; ++run) {
    timing.instants.clear();
    // The clock slows the short steps of a loop, so those are timed in one run alone, which the medians leave
    // out.
    if (run + 1 == runs) timing.steps = profile.steps.data();
    runnable().run(&timing);
    std::vector<double>& seconds = profile.runs.emplace_back();
    for (const auto instant : timing.instants)
      seconds.push_back(std::chrono::duration<double>(instant - start).count());
  }
  return profile;
}

std::vector<NDArray> evaluateReference(const SDVariables& outputs, const Arrays& feeds,
                                       const ReferenceOptions& options) {
  if (outputs.empty()) return {};
  const detail::Graph& graph = detail::graphOf(outputs.front());
  const auto lock = graph.lock();
  return detail::reportingLackOfMemory([&] {
    detail::Bindings bindings = bindFeeds(graph, feeds);
    if (options.training) bindTraining(graph, bindings);
    return detail::evaluateReference(graph, membersOf(graph, outputs), bindings);
  });
}

}  // namespace dodiff
