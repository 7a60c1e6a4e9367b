#pragma once

#include "autodiff/graph.hpp"
#include "linalg/array/mix_bits.hpp"

namespace dodiff::detail {

/// A map that allocates nothing for each entry. Adding to it moves the values.
template <class T>
class VariableMap {
 public:
  using Entry = std::pair<const Variable*, T>;

  bool empty() const { return entries_.empty(); }
  const std::vector<Entry>& entries() const { return entries_; }

  void reserve(std::size_t size) {
    entries_.reserve(size);
    places_.reserve(size);
  }

  /// Null if it has none.
  const T* find(const Variable* variable) const {
    const std::size_t place =
        places_.find(hashOf(variable), [&](std::size_t i) { return entries_[i].first == variable; });
    return place == IndexTable::absent ? nullptr : &entries_[place].second;
  }

  bool contains(const Variable* variable) const { return find(variable) != nullptr; }

  /// Adds a default value if it has none.
  T& operator[](const Variable* variable) {
    const std::size_t place = places_.findOrAdd(hashOf(variable), entries_.size(),
                                                [&](std::size_t i) { return entries_[i].first == variable; });
    if (place == entries_.size()) entries_.emplace_back(variable, T());
    return entries_[place].second;
  }

 private:
  /// Neighbours in the graph are neighbours in the table, in groups that are too small to crowd each other.
  static std::uint64_t hashOf(const Variable* variable) {
    constexpr std::uint64_t group = 16;
    return mixBits(variable->id / group) + 2 * (variable->id % group);
  }

  std::vector<Entry> entries_;
  IndexTable places_;
};

}  // namespace dodiff::detail
