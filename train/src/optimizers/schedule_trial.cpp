#include "optimizers/schedule_trial.hpp"

#include <algorithm>

#include "autodiff/checks.hpp"
#include "autodiff/fingerprint.hpp"
#include "autodiff/wide_values.hpp"

namespace dodiff::detail {
namespace {

SDVariable addStep(Graph& graph) {
  return graph.addLeaf(VariableType::PlaceHolder, "dodiff/schedule", {DataType::Float64, {}}, {});
}

bool readsOnly(const Variable* share, const Variable* step) {
  const auto isKnownNow = [&](const Variable* v) {
    return v->creator != nullptr || v == step || v->kind == VariableType::Constant;
  };
  return isKnownNow(share) && std::ranges::all_of(nodesOf({{share}}, readsValue), [&](const Node* node) {
           return std::ranges::all_of(node->inputs, isKnownNow);
         });
}

}  // namespace

SDVariable shareOf(const Schedule& schedule, const SDVariable& step) {
  SDVariable share = schedule(step);
  graphOf(step).member(share);
  const Input checked(share, "the schedule's result");
  checked.requireType(types::floating);
  checked.requireRank(0);
  return share;
}

std::uint64_t fingerprintOf(const Schedule& schedule, Graph& graph) {
  const Transaction uncommitted(graph);
  return Fingerprints().of(&graph.member(shareOf(schedule, addStep(graph))));
}

bool isSpent(const Schedule& schedule, Graph& graph, std::int64_t steps) {
  if (steps <= 0) return false;
  const Transaction uncommitted(graph);
  const Variable* step = &graph.member(addStep(graph));
  const Variable* share = &graph.member(shareOf(schedule, Access::handle(*step)));
  if (!readsOnly(share, step)) return false;
  constexpr std::int64_t farthest = std::int64_t{1} << 40;
  for (std::int64_t later = 0; later < farthest; later += later / 2 + 1) {
    const NDArray count = NDArray::scalar(static_cast<double>(steps) + static_cast<double>(later));
    if (evaluateWide({share}, {{step, count}}, false).front().toDouble() != 0) return false;
  }
  return true;
}

}  // namespace dodiff::detail
