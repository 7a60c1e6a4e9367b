#include "autodiff/dependence.hpp"

#include <algorithm>
#include <numeric>

#include "linalg/array/array_access.hpp"

namespace dodiff::detail {

SetIds Links::joined(ElementSets& sets, std::int64_t count) const {
  std::vector<std::size_t> ends(count + 1);
  for (const auto& [element, set] : links_) ++ends[element + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  SetIds sorted(links_.size());
  for (const auto& [element, set] : links_) sorted[ends[element]++] = set;

  SetIds unions(count);
  for (std::int64_t element = 0; element < count; ++element) {
    const std::size_t begin = element == 0 ? 0 : ends[element - 1];
    unions[element] = sets.join(std::span(sorted).subspan(begin, ends[element] - begin));
  }
  return unions;
}

std::span<const SetId> Dependence::of(std::size_t input) {
  std::shared_ptr<const SetIds>& all = inputs[input].sets;
  if (!all) all = std::make_shared<const SetIds>(inputShapes[input].elementCount());
  return *all;
}

const void* Dependence::known(std::size_t input) const {
  const std::optional<NDArray>& value = inputs[input].value;
  return value ? rawData(*value) : nullptr;
}

SetIds Dependence::joinedAlong(std::size_t input, const AxisSplit& split) {
  SetIds unions(split.outer * split.inner);
  SetIds line(split.length);
  for (std::int64_t place = 0; inputs[input].sets && place < std::ssize(unions); ++place) {
    const std::int64_t first = place / split.inner * split.length * split.inner + place % split.inner;
    for (std::int64_t i = 0; i < split.length; ++i) line[i] = of(input, first + i * split.inner);
    unions[place] = sets.join(line);
  }
  return unions;
}

void Dependence::allOnAll() {
  SetId all = 0;
  for (const Traced& input : inputs) {
    if (input.sets) all = sets.join(all, sets.join(*input.sets));
  }
  for (SetIds& result : results) std::ranges::fill(result, all);
}

void Dependence::elementByElement() { std::ranges::copy(of(0), results[0].begin()); }

}  // namespace dodiff::detail
