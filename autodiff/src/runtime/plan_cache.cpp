#include "autodiff/plan_cache.hpp"

#include <algorithm>

#include "dodiff/linalg/threads.hpp"

#include "passes/lower.hpp"
#include "program/back_end.hpp"

namespace dodiff::detail {

PlanCache::Loan PlanCache::take(const Graph& graph, const VariableList& outputs, const Arrays& feeds,
                                const std::function<Plan(const Bindings&)>& compile) {
  const Bindings bindings = bindFeeds(graph, feeds);
  const int threads = threadCount();
  const auto found = std::ranges::find_if(entries_, [&](const Entry& each) {
    return each.outputs == outputs && each.threads == threads &&
           each.checksNonFinite == graph.checksNonFinite() && Access::executable(each.plan).accepts(bindings);
  });
  Loan loan;
  if (found == entries_.end()) {
    // Its native code takes whole pages. This also bounds the length of the search above.
    constexpr std::size_t leastBytes = 32 << 10;
    Plan plan = compile(bindings);
    const std::size_t bytes = std::max(leastBytes, Access::executable(plan).ownBytes());
    loan.entry.push_back({outputs, threads, graph.checksNonFinite(), generation_, frames_.newTenant(), bytes,
                          std::move(plan)});
  } else {
    bytes_ -= found->bytes;
    loan.entry.splice(loan.entry.begin(), entries_, found);
  }
  Executable& executable = Access::executable(loan.plan());
  loan.frame = frames_.take(executable.frameBytes());
  // A plan may have been in another frame since it was in this one.
  Frames::Frame& frame = loan.frame.front();
  if (std::uint64_t& tenant = loan.entry.front().tenant; frame.tenant != tenant) {
    executable.occupy({std::shared_ptr<void>(), frame.memory.get()});
    frame.tenant = tenant = frames_.newTenant();
  }
  executable.bind(bindings);
  return loan;
}

void PlanCache::putBack(Loan loan) {
  if (loan.entry.empty() || loan.entry.front().generation != generation_) return;
  frames_.putBack(std::move(loan.frame));
  Access::executable(loan.plan()).unbind();
  bytes_ += loan.entry.front().bytes;
  largest_ = std::max(largest_, loan.entry.front().bytes);
  entries_.splice(entries_.begin(), loan.entry);

  // However large plans are, there is room for a few.
  constexpr std::size_t usualLimit = 32 << 20, fewestPlans = 4;
  for (; bytes_ > std::max(usualLimit, fewestPlans * largest_); entries_.pop_back())
    bytes_ -= entries_.back().bytes;
}

void PlanCache::clear() noexcept {
  entries_.clear();
  bytes_ = largest_ = 0;
  ++generation_;
}

GraphPlans& GraphPlans::of(Graph& graph) {
  if (!graph.plans()) graph.plans() = std::make_unique<GraphPlans>();
  return static_cast<GraphPlans&>(*graph.plans());
}

}  // namespace dodiff::detail
