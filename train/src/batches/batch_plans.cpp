#include "batches/batch_plans.hpp"

#include <algorithm>

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {

PlanSpec BatchPlans::specFor(const Arrays& batch) const {
  PlanSpec spec = spec_;
  for (const auto& [name, array] : batch) {
    if (!spec.feeds.emplace(name, array).second) fail("\"{}\" is both in the data and among the feeds", name);
  }
  return spec;
}

Plan& BatchPlans::planFor(const Arrays& batch) {
  constexpr std::size_t capacity = 16;
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return std::ranges::equal(entry.types, batch, [](const auto& known, const auto& given) {
      return known.first == given.first && known.second.dataType == given.second.dataType() &&
             known.second.shape == given.second.shape();
    });
  });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    for (const auto& [name, array] : batch) found->plan.bind(name, array);
  } else {
    if (entries_.size() == capacity) entries_.pop_back();
    entries_.push_front({{}, sd_.compile(specFor(batch), {})});
    for (const auto& [name, array] : batch)
      entries_.front().types.emplace_back(name, TensorType{array.dataType(), array.shape()});
  }
  return entries_.front().plan;
}

}  // namespace dodiff::detail
