// A sparse Jacobian, from a few passes that each give many of its columns or rows.
#pragma once

#include "coloring.hpp"
#include "directions.hpp"

namespace dodiff::detail {

class CompressedJacobian {
 public:
  /// Finds the pattern. It gives up on one of more than `mostEntries`.
  static std::optional<CompressedJacobian> of(const Differentiated& f, const PatternFinder& finder,
                                              std::int64_t mostEntries = INT64_MAX);

  const Pattern& pattern() const { return pattern_; }

  /// Adds the values of the pattern's entries, in the xs' type.
  SDVariable values() const;

  /// The same for a matrix that is known to be symmetric. It drops the entries that have no mirror image.
  SDVariable symmetricValues();

 private:
  CompressedJacobian(Differentiated f, const PatternFinder& finder, Pattern pattern)
      : f_(std::move(f)), finder_(&finder), pattern_(std::move(pattern)) {}

  SDVariable valuesIn(Modes modes) const;

  /// Adds the passes, all flattened and joined, and gives the place there of each entry.
  std::pair<SDVariable, std::vector<std::int64_t>> passesOf(const Compression& compression) const;

  Differentiated f_;
  const PatternFinder* finder_;
  Pattern pattern_;
};

/// A constant of indices below `limit`.
SDVariable indicesOf(Graph& graph, const std::vector<std::int64_t>& indices, std::int64_t limit);

}  // namespace dodiff::detail
