#include "autodiff/plan_cache.hpp"

#include <algorithm>

#include "dodiff/linalg/threads.hpp"

#include "passes/lower.hpp"
#include "program/back_end.hpp"

namespace dodiff::detail {
namespace {

std::uint64_t hintOf(const Bindings& bindings) {
  std::uint64_t hint = 0;
  for (const auto& [variable, array] : bindings) hint += (variable->id + 1) * array.elementCount();
  return hint;
}

}  // namespace

PlanCache::Loan PlanCache::take(const Graph& graph, const VariableList& outputs, const Arrays& feeds,
                                const std::function<Plan(const Bindings&)>& compile) {
  const Bindings bindings = bindFeeds(graph, feeds);
  const int threads = threadCount();
  const auto fits = [&](const Entry& each) {
    return each.outputs == outputs && each.threads == threads &&
           each.checksNonFinite == graph.checksNonFinite() && Access::executable(each.plan).accepts(bindings);
  };
  const std::uint64_t hint = hintOf(bindings);
  auto found =
      std::ranges::find_if(entries_, [&](const Entry& each) { return each.hint == hint && fits(each); });
  if (found == entries_.end())
    found = std::ranges::find_if(entries_, fits);  // a feed may be one that it ignores
  Loan loan;
  if (found == entries_.end()) {
    // Its native code takes whole pages. This also bounds the length of the search above.
    constexpr std::size_t leastBytes = 64 << 10;
    Plan plan = compile(bindings);
    const std::size_t bytes = std::max(leastBytes, Access::executable(plan).ownBytes());
    loan.entry.push_back({outputs, threads, graph.checksNonFinite(), generation_, frames_.newTenant(), hint,
                          bytes, std::move(plan)});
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

  constexpr std::size_t lowestLimit = 128 << 20, highestLimit = 1 << 30, fewestPlans = 16;
  const std::size_t limit = std::clamp(fewestPlans * largest_, lowestLimit, highestLimit);
  // Where shapes come in turn, the plan that has waited longest is the next to be needed. So any other may
  // go.
  while (bytes_ > limit && entries_.size() > 1) {
    const auto dropped =
        std::next(entries_.begin(), static_cast<std::ptrdiff_t>(1 + random_() % (entries_.size() - 1)));
    bytes_ -= dropped->bytes;
    entries_.erase(dropped);
  }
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
