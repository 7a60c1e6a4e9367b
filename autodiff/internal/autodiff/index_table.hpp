#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace dodiff::detail {

/// A hash table of the places of things in a list that its user keeps. It is one array, where a standard
/// container would allocate for each entry and miss the cache several times in each search.
class IndexTable {
 public:
  static constexpr std::uint32_t absent = UINT32_MAX;

  /// The place that was added with this hash, and for which `matches(place)` holds; or `absent`.
  template <class Matches>
  std::uint32_t find(std::uint64_t hash, const Matches& matches) const {
    return entries_.empty() ? absent : entries_[search(static_cast<std::uint32_t>(hash), matches)].place;
  }

  /// The same, but if there is none it adds and returns `place`. It allocates only to grow past its largest
  /// size.
  template <class Matches>
  std::uint32_t findOrAdd(std::uint64_t hash, std::uint32_t place, const Matches& matches) {
    reserve(size_ + 1);
    Entry& entry = entries_[search(static_cast<std::uint32_t>(hash), matches)];
    if (entry.place != absent) return entry.place;
    entry = {static_cast<std::uint32_t>(hash), place};
    ++size_;
    return place;
  }

  void remove(std::uint64_t hash, std::uint32_t place) noexcept {
    if (entries_.empty()) return;
    std::size_t at =
        search(static_cast<std::uint32_t>(hash), [&](std::uint32_t each) { return each == place; });
    if (std::exchange(entries_[at], {}).place == absent) return;
    --size_;
    // Those that follow may have been put further on because of it.
    for (at = next(at); entries_[at].place != absent; at = next(at)) put(std::exchange(entries_[at], {}));
  }

  void reserve(std::size_t size) {
    if (3 * size <= 2 * entries_.size()) return;
    const std::size_t room = std::bit_ceil(std::max<std::size_t>(16, size + size / 2 + 1));
    for (const Entry& entry : std::exchange(entries_, std::vector<Entry>(room))) {
      if (entry.place != absent) put(entry);
    }
  }

 private:
  struct Entry {
    std::uint32_t hash = 0, place = absent;
  };

  std::size_t next(std::size_t at) const { return (at + 1) & (entries_.size() - 1); }

  template <class Matches>
  std::size_t search(std::uint32_t hash, const Matches& matches) const {
    std::size_t at = hash & (entries_.size() - 1);
    while (entries_[at].place != absent && (entries_[at].hash != hash || !matches(entries_[at].place)))
      at = next(at);
    return at;
  }

  void put(Entry entry) {
    entries_[search(entry.hash, [](std::uint32_t) { return false; })] = entry;
  }

  std::vector<Entry> entries_;
  std::size_t size_ = 0;
};

}  // namespace dodiff::detail
