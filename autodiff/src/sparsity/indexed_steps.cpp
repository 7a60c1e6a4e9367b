#include <algorithm>
#include <map>

#include "linalg/array/array_access.hpp"
#include "sparsity/array_steps.hpp"

namespace dodiff::detail {
namespace {

/// Calls `visit(place in x, place among the rows that are moved)` for each element that is moved.
template <class Visit>
void forEachMove(const GatherStep& places, const void* indices, const Visit& visit) {
  const auto [outer, length, inner] = places.x;
  for (std::int64_t row = 0; row < outer * places.count; ++row) {
    const std::int64_t index = places.indices(indices, row % places.count, length);
    for (std::int64_t i = 0; i < inner; ++i)
      visit((row / places.count * length + index) * inner + i, row * inner + i);
  }
}

/// Indices that are not known, in groups that may point at the same rows. By default that is all of them.
class Groups {
 public:
  Groups(const GatherStep& places, const std::optional<Choices>& choices)
      : x_(places.x), picks_(places.count), count_(x_.length), groupOf_(picks_) {
    const std::span firsts(choices ? static_cast<const std::int64_t*>(rawData(choices->first)) : nullptr,
                           choices ? picks_ : 0);
    const auto isInside = [&](std::int64_t first) {
      const auto last = static_cast<long double>(choices->stride) * (choices->count - 1) + first;
      return first >= 0 && first < x_.length && last >= 0 && last < x_.length;
    };
    if (!choices || !std::ranges::all_of(firsts, isInside)) return;
    stride_ = choices->stride;
    count_ = choices->count;
    groups_.clear();
    for (std::int64_t pick = 0; pick < picks_; ++pick)
      groupOf_[pick] = groups_.try_emplace(firsts[pick], groups_.size()).first->second;
  }

  /// Of the elements of an array [outer, groups, inner].
  std::int64_t size() const { return x_.outer * std::ssize(groups_) * x_.inner; }

  /// Calls `visit(place in that array, place in x)` for each element that a group may point at.
  template <class Visit>
  void forEachTarget(const Visit& visit) const {
    for (std::int64_t block = 0; block < x_.outer; ++block) {
      for (const auto& [first, group] : groups_) {
        for (std::int64_t choice = 0; choice < count_; ++choice)
          visitRow(block, group, block * x_.length + first + choice * stride_, visit);
      }
    }
  }

  /// Calls `visit(place in that array, place among the rows that are moved)`.
  template <class Visit>
  void forEachPick(const Visit& visit) const {
    for (std::int64_t row = 0; row < x_.outer * picks_; ++row)
      visitRow(row / picks_, groupOf_[row % picks_], row, visit);
  }

 private:
  template <class Visit>
  void visitRow(std::int64_t block, std::int64_t group, std::int64_t row, const Visit& visit) const {
    for (std::int64_t i = 0; i < x_.inner; ++i)
      visit((block * std::ssize(groups_) + group) * x_.inner + i, row * x_.inner + i);
  }

  AxisSplit x_;
  std::int64_t picks_;
  std::int64_t stride_ = 1;
  std::int64_t count_;
  std::map<std::int64_t, std::int64_t> groups_ = {{0, 0}};  // by their first rows
  std::vector<std::int64_t> groupOf_;                       // by index
};

}  // namespace

void trace(const GatherStep& gather, Dependence& step) {
  if (step.inputs[1].sets) return step.allOnAll();
  SetIds& result = step.results[0];
  if (const void* indices = step.known(1))
    return forEachMove(gather, indices,
                       [&](std::int64_t from, std::int64_t to) { result[to] = step.of(0, from); });
  const Groups groups(gather, step.inputs[1].choices);
  Links links;
  groups.forEachTarget([&](std::int64_t group, std::int64_t from) { links.add(group, step.of(0, from)); });
  const SetIds any = links.joined(step.sets, groups.size());
  groups.forEachPick([&](std::int64_t group, std::int64_t to) { result[to] = any[group]; });
}

void trace(const ScatterStep& scatter, Dependence& step) {
  if (step.inputs[1].sets) return step.allOnAll();
  step.elementByElement();
  SetIds& result = step.results[0];
  const void* indices = step.known(1);
  if (indices != nullptr && scatter.combine == ScatterStep::Combine::Replace)
    return forEachMove(scatter.places, indices,
                       [&](std::int64_t to, std::int64_t from) { result[to] = step.of(2, from); });

  Links links;
  for (std::int64_t i = 0; i < std::ssize(result); ++i) links.add(i, result[i]);
  if (indices != nullptr) {
    forEachMove(scatter.places, indices,
                [&](std::int64_t to, std::int64_t from) { links.add(to, step.of(2, from)); });
  } else {
    const Groups groups(scatter.places, step.inputs[1].choices);
    Links updates;
    groups.forEachPick([&](std::int64_t group, std::int64_t from) { updates.add(group, step.of(2, from)); });
    const SetIds any = updates.joined(step.sets, groups.size());
    groups.forEachTarget([&](std::int64_t group, std::int64_t to) { links.add(to, any[group]); });
  }
  result = links.joined(step.sets, std::ssize(result));
}

}  // namespace dodiff::detail
