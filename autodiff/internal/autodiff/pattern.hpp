// Which elements of some variables depend on which of some others, by the graph alone.
#pragma once

#include <optional>
#include <span>

#include "autodiff/premise.hpp"

namespace dodiff::detail {

/// The places of a sparse matrix's entries, by rows, each in order.
struct Pattern {
  std::int64_t rowCount() const { return std::ssize(starts) - 1; }
  std::int64_t entryCount() const { return std::ssize(columns); }

  std::span<const std::uint32_t> row(std::int64_t index) const {
    return std::span(columns).subspan(starts[index], starts[index + 1] - starts[index]);
  }
  void endRow() { starts.push_back(entryCount()); }

  Pattern transposed() const;

  std::int64_t columnCount = 0;
  std::vector<std::int64_t> starts = {0};
  std::vector<std::uint32_t> columns = {};
};

/// Finds patterns for the sizes that some feeds give. The graph must be locked.
class PatternFinder {
 public:
  /// Whether a pattern may count on the values of indices and masks. Without them, it takes no loop or
  /// branch.
  enum class Constants : std::uint8_t { Read, Ignored };

  /// For the last of `ends` as a function of the others. Throws if the feeds leave a size open.
  PatternFinder(const VariableList& ends, const Arrays& feeds, Constants constants);

  std::vector<Shape> shapesOf(const VariableList& variables) const;

  /// Its rows are the elements of the results, one after another, and its columns those of the sources.
  /// Nothing if it has more than `mostEntries`.
  std::optional<Pattern> find(const VariableList& results, const VariableList& sources,
                              std::int64_t mostEntries = INT64_MAX) const;

  /// What such a pattern counts on.
  const Premise& premise() const { return premise_; }

 private:
  Bindings bindingsFor(const VariableList& results) const;

  Constants constants_;
  Bindings feeds_;
  Premise premise_;
};

}  // namespace dodiff::detail
