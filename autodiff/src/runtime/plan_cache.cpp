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
    loan.push_back({outputs, threads, graph.checksNonFinite(), generation_, compile(bindings)});
  } else {
    loan.splice(loan.begin(), entries_, found);
  }
  Access::executable(loan.front().plan).bind(bindings);
  return loan;
}

void PlanCache::putBack(Loan loan) {
  if (loan.empty() || loan.front().generation != generation_) return;
  Access::executable(loan.front().plan).unbind();
  entries_.splice(entries_.begin(), loan);
  if (entries_.size() > capacity_) entries_.pop_back();
}

}  // namespace dodiff::detail
