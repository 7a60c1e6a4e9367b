#include "batches/batch_plans.hpp"

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

Frames& framesOf(Graph& graph) {
  const auto lock = graph.lock();
  return GraphPlans::of(graph).frames;
}

}  // namespace

BatchPlans::BatchPlans(SameDiff& sd, PlanSpec spec)
    : graph_(Access::graph(sd).shared_from_this()),
      spec_(std::move(spec)),
      outputs_(membersOf(*graph_, spec_.outputs)),
      frames_(framesOf(*graph_)) {}

BatchPlans::~BatchPlans() {
  const auto lock = graph_->lock();
  frames_.clear();
}

void BatchPlans::release() {
  if (current_.entry.empty()) return;
  const auto lock = graph_->lock();
  plans_.putBack(std::exchange(current_, {}));
}

Arrays BatchPlans::feedsFor(const Arrays& batch) const {
  Arrays feeds = spec_.feeds;
  for (const auto& [name, array] : batch) {
    if (!feeds.emplace(name, array).second) fail("\"{}\" is both in the data and among the feeds", name);
  }
  return feeds;
}

PlanSpec BatchPlans::specFor(const Arrays& batch) const {
  PlanSpec spec = spec_;
  spec.feeds = feedsFor(batch);
  return spec;
}

Plan& BatchPlans::planFor(const Arrays& batch) {
  Graph& graph = *graph_;
  const auto lock = graph.lock();
  plans_.putBack(std::exchange(current_, {}));
  const Arrays joined = spec_.feeds.empty() ? Arrays() : feedsFor(batch);
  const Arrays& feeds = spec_.feeds.empty() ? batch : joined;
  const auto compile = [&](const Bindings& /*bindings*/) {
    return Access::framelessPlan(graph, specFor(batch));
  };
  current_ = located({"compile"}, [&] { return plans_.take(graph, outputs_, feeds, compile); }, Inner::Keep);
  return current_.plan();
}

}  // namespace dodiff::detail
