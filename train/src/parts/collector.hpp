#pragma once

#include <span>

#include "parts/buckets.hpp"
#include "parts/crossings.hpp"
#include "parts/merged_rows.hpp"

namespace dodiff::detail::parts {

struct Total {
  Crossing kind;
  std::uint64_t label;  // of how it is computed
  std::string name;     // of what it is a total of, for errors
  std::int64_t tableRows = 0;
};

/// Makes a step's totals from what each part gives for them, on this rank and on the others.
class Collector {
 public:
  /// `ranks` may be null.
  Collector(std::vector<Total> totals, Ranks* ranks)
      : totals_(std::move(totals)), ranks_(ranks), buckets_(ranks) {}

  /// Ends the life of all values.
  void startStep();

  /// Says what the calls of `add` that follow are of. `isLast` is among this rank's parts.
  void startPart(std::int64_t examples, bool counts, bool isLast);

  /// They are of a part that is computed a second time.
  void ignorePart() { ignores_ = true; }

  void add(std::size_t total, std::span<const NDArray> arrays);

  /// Finishes all that have been added to, after the last part has.
  void complete();

  /// Empty until it is complete.
  const std::vector<NDArray>& valueOf(std::size_t total) const { return entries_[total].value; }

 private:
  struct Entry {
    std::optional<Buckets::Place> sum;
    std::vector<NDArray> pieces;
    std::optional<MergedRows> rows;
    std::vector<NDArray> value;
  };

  void addToSum(const Total& total, Entry& entry, const NDArray& array);
  std::vector<NDArray> valueOfPieces(const Total& total, Entry& entry) const;
  std::vector<NDArray> valueOfRows(const Total& total, const MergedRows& own) const;

  std::vector<Total> totals_;
  Ranks* ranks_;
  Buckets buckets_;
  std::vector<Entry> entries_;
  std::vector<std::size_t> incomplete_;  // that the last part has added to
  std::int64_t examples_ = 1;
  bool counts_ = true, isLast_ = true, ignores_ = false;
};

}  // namespace dodiff::detail::parts
