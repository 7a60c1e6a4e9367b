#include "autodiff/element_sets.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <iterator>
#include <numeric>

#include "linalg/array/mix_bits.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

/// A union of two is worked out at once up to this size.
constexpr std::size_t smallSet = 64;

constexpr std::size_t mostSets = 1U << 28U;

void requireRoomFor(std::size_t sets) {
  if (sets > mostSets)
    fail("out of memory: finding the pattern takes more than {} sets of elements", mostSets);
}

void sortDistinct(std::vector<std::uint32_t>& words) {
  if (!std::ranges::is_sorted(words)) std::ranges::sort(words);
  words.erase(std::unique(words.begin(), words.end()), words.end());
}

}  // namespace

ElementSets::ElementSets(std::int64_t count) {
  requireRoomFor(count);
  words_.resize(count);
  std::iota(words_.begin(), words_.end(), 0);
  records_.reserve(count + 1);
  records_.push_back({0, 0, 0, false});
  for (const std::uint32_t element : words_) records_.push_back({element, 1, 0, false});
}

SetId ElementSets::joinDistinct(SetId a, SetId b) {
  if (records_[a].isUnion || records_[b].isUnion || std::max(records_[a].size, records_[b].size) > smallSet)
    return added(std::array{a, b}, true);
  merged_.clear();
  std::ranges::set_union(wordsOf(a), wordsOf(b), std::back_inserter(merged_));
  if (merged_.size() == records_[a].size) return a;
  return merged_.size() == records_[b].size ? b : withElements(merged_);
}

SetId ElementSets::join(std::span<const SetId> sets) {
  if (sets.size() <= 2) return sets.empty() ? 0 : join(sets.front(), sets.back());
  parts_.clear();
  std::ranges::remove_copy(sets, std::back_inserter(parts_), 0);
  sortDistinct(parts_);
  if (parts_.size() <= 2) return parts_.empty() ? 0 : join(parts_.front(), parts_.back());
  std::size_t total = 0;
  for (const SetId part : parts_) total += records_[part].isUnion ? mostSets : records_[part].size;
  if (total > std::max(4 * smallSet, 4 * parts_.size())) return added(parts_, true);
  merged_.clear();
  for (const SetId part : parts_) std::ranges::copy(wordsOf(part), std::back_inserter(merged_));
  sortDistinct(merged_);
  return withElements(merged_);
}

SetId ElementSets::promised() { return added(std::array<SetId, 2>{}, true); }

void ElementSets::fulfil(SetId promise, SetId a, SetId b) {
  std::ranges::copy(std::array{a, b}, &words_[records_[promise].offset]);
}

SetId ElementSets::withElements(std::span<const std::uint32_t> elements) {
  if (recent_.size() < records_.size()) recent_.assign(std::bit_ceil(2 * records_.size()), 0);
  std::uint64_t hash = 0;
  for (const std::uint32_t element : elements) hash = hash * 0x9E3779B97F4A7C15U + element + 1;
  SetId& known = recent_[mixBits(hash) & (recent_.size() - 1)];
  if (!std::ranges::equal(wordsOf(known), elements)) known = added(elements, false);
  return known;
}

ElementSets::Record ElementSets::stored(std::span<const std::uint32_t> words, bool isUnion) {
  words_.insert(words_.end(), words.begin(), words.end());
  return {words_.size() - words.size(), static_cast<std::uint32_t>(words.size()), 0, isUnion};
}

SetId ElementSets::added(std::span<const std::uint32_t> words, bool isUnion) {
  requireRoomFor(records_.size());
  records_.push_back(stored(words, isUnion));
  return static_cast<SetId>(records_.size() - 1);
}

std::span<const std::uint32_t> ElementSets::elementsOf(SetId set) {
  if (records_[set].isUnion) {
    const std::int64_t work = workOut(set, true);
    credit_ += work;
  }
  return wordsOf(set);
}

/// A part that an earlier walk went through too is probably shared by many, so it is worked out for good.
/// That may cost as much as the walks themselves have, and no more.
std::int64_t ElementSets::workOut(SetId set, bool keepsParts) {
  const std::uint32_t walk = ++walks_;
  std::vector<std::uint32_t> elements;
  std::int64_t work = 0;
  for (std::vector<SetId> left = {set}; !left.empty();) {
    const SetId part = left.back();
    left.pop_back();
    if (records_[part].lastWalk == walk) continue;
    if (keepsParts && credit_ > 0 && records_[part].isUnion && records_[part].lastWalk != 0)
      credit_ -= workOut(part, false);
    records_[part].lastWalk = walk;
    std::ranges::copy(wordsOf(part), std::back_inserter(records_[part].isUnion ? left : elements));
    work += records_[part].size;
  }
  sortDistinct(elements);
  records_[set] = stored(elements, false);
  return work;
}

}  // namespace dodiff::detail
