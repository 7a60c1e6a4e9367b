#include "batches/batch_plans.hpp"

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {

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
  const Graph& graph = Access::graph(sd_);
  const auto lock = graph.lock();
  plans_.putBack(std::exchange(current_, {}));
  const Arrays joined = spec_.feeds.empty() ? Arrays() : feedsFor(batch);
  const Arrays& feeds = spec_.feeds.empty() ? batch : joined;
  const auto compile = [&](const Bindings& /*bindings*/) { return sd_.compile(specFor(batch), {}); };
  current_ = located({"compile"}, [&] { return plans_.take(graph, outputs_, feeds, compile); }, Inner::Keep);
  return current_.front().plan;
}

}  // namespace dodiff::detail
