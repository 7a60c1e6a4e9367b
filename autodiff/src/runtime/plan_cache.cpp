#include "runtime/plan_cache.hpp"

#include <algorithm>

#include "dodiff/linalg/threads.hpp"

#include "linalg/errors/error_context.hpp"
#include "passes/lower.hpp"
#include "runtime/compile.hpp"

namespace dodiff::detail {

PlanCache::Entry PlanCache::take(const Graph& graph, const VariableList& outputs, const Bindings& bindings) {
  Entry entry{outputs, threadCount(), graph.checksNonFinite, nullptr, generation_};
  const auto found = std::ranges::find_if(entries_, [&](const Entry& each) {
    return each.outputs == outputs && each.threads == entry.threads &&
           each.checksNonFinite == entry.checksNonFinite && each.executable->accepts(bindings);
  });
  if (found == entries_.end()) {
    entry.executable = compiled(lower(graph, outputs, bindings));
  } else {
    entry.executable = std::move(found->executable);
    entries_.erase(found);
  }
  entry.executable->bind(bindings);
  return entry;
}

void PlanCache::putBack(Entry entry) {
  constexpr std::size_t capacity = 8;
  if (entry.generation != generation_) return;
  entry.executable->unbind();
  entries_.push_front(std::move(entry));
  if (entries_.size() > capacity) entries_.pop_back();
}

std::vector<NDArray> evaluate(Graph& graph, const VariableList& outputs, const Arrays& feeds) {
  return reportingLackOfMemory([&] {
    auto lock = graph.lock();
    if (!graph.plans()) graph.plans() = std::make_unique<PlanCache>();
    auto& cache = static_cast<PlanCache&>(*graph.plans());
    PlanCache::Entry entry = cache.take(graph, outputs, bindFeeds(graph, feeds));
    lock.unlock();

    entry.executable->run(nullptr);
    std::vector<NDArray> arrays;
    for (const NDArray& output : entry.executable->outputs()) arrays.push_back(output.dup());

    lock.lock();
    cache.putBack(std::move(entry));
    return arrays;
  });
}

}  // namespace dodiff::detail
