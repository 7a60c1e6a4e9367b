// Sets of the elements that a value depends on, of which sparsity patterns are made.
//
// Most values share their set with a neighbour, so a set has a number, and is stored once. A large union is
// not worked out until its elements are asked for. Otherwise a running sum of n terms, of which only the last
// is wanted, would take n^2 / 2 words.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace dodiff::detail {

/// 0 is the empty set.
using SetId = std::uint32_t;

/// One for each element of an array.
using SetIds = std::vector<SetId>;

class ElementSets {
 public:
  /// The elements are numbered from 0 up to `count`.
  explicit ElementSets(std::int64_t count);

  static SetId only(std::int64_t element) { return static_cast<SetId>(element + 1); }

  SetId join(SetId a, SetId b) {
    if (a == b || b == 0) return a;
    return a == 0 ? b : joinDistinct(a, b);
  }
  SetId join(std::span<const SetId> sets);

  /// A union whose two parts come later, and may be made of it in turn.
  SetId promised();
  void fulfil(SetId promise, SetId a, SetId b);

  /// In order. Valid until the next call of any function.
  std::span<const std::uint32_t> elementsOf(SetId set);

 private:
  struct Record {
    std::size_t offset;
    std::uint32_t size;
    std::uint32_t lastWalk;  // of those that have worked out a union
    bool isUnion;            // its words are other sets, and not elements
  };

  std::span<const std::uint32_t> wordsOf(SetId set) const {
    return std::span(words_).subspan(records_[set].offset, records_[set].size);
  }

  SetId joinDistinct(SetId a, SetId b);
  SetId withElements(std::span<const std::uint32_t> elements);
  Record stored(std::span<const std::uint32_t> words, bool isUnion);
  SetId added(std::span<const std::uint32_t> words, bool isUnion);

  /// Makes a union a list of elements. Returns how much work that took.
  std::int64_t workOut(SetId set, bool keepsParts);

  std::vector<Record> records_;
  std::vector<std::uint32_t> words_;
  std::vector<SetId> recent_;  // by hash, so that an equal set is mostly found again
  std::vector<std::uint32_t> parts_, merged_;
  std::uint32_t walks_ = 0;
  std::int64_t credit_ = 0;  // the work that may go into keeping the parts of unions
};

}  // namespace dodiff::detail
