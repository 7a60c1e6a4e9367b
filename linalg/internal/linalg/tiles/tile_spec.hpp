// A computation that can be done a tile at a time, as data. Two that fit can be joined into one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "linalg/elementwise/element_map.hpp"
#include "linalg/walk/mosaic.hpp"

namespace dodiff::detail {

/// Computes, from each of `rows` contiguous rows, a row or one value. `out` is not `in`.
using RowLoop = void (*)(std::int64_t rows, std::int64_t width, void* out, const void* in);

enum class RowFunction : std::uint8_t {
  // These give one value for a row, as the reductions of their names do.
  Sum,
  Mean,
  Max,
  Min,
  Product,
  Norm1,
  Norm2,
  Deviation,       // the standard deviation, over the count
  RootMeanSquare,  // the same about 0
  // These give a row.
  Softmax,
  LogSoftmax,
  Scores,           // each element's distance from the mean, in Deviations; zeros if that is 0
  UncentredScores,  // the same from 0
};

/// Its domain is `count` positions, at least one, which fall into rows if it has a `width`. A term has a
/// value at each position, or else one for each row.
struct TileSpec {
  struct Read {
    bool operator==(const Read&) const = default;

    std::size_t input;
    Walk walk;

    /// If given, it is read in place of the input's walk. Only the CPU's back end makes these, for itself.
    std::shared_ptr<const Mosaic> mosaic = {};
  };
  struct Map {
    ElementCode code;
  };
  struct MapRows {
    RowFunction function;
    RowLoop loop;  // which does that on the CPU
    int cost = 1;

    /// If given, the formula of each result of a row, whose inputs are its elements. They give the loop's
    /// bits.
    std::vector<Formula> (*formulas)(std::int64_t width) = nullptr;
  };
  /// Repeats each row's value along the row.
  struct Spread {};

  struct Term {
    std::variant<Read, Map, MapRows, Spread> rule;
    DataType type;
    std::vector<std::size_t> operands = {};  // earlier terms
    bool perRow = false;
  };

  /// Fills the output with the term.
  struct Store {};
  /// Fills part of the output.
  struct Scatter {
    Walk walk;
  };
  /// Adds up each column of a floating term, or with one column all of it.
  struct Total {
    std::int64_t columns;
    double divisor;
  };

  struct Write {
    std::size_t term, output;
    std::variant<Store, Scatter, Total> rule = {};
  };

  std::size_t add(Term term) {
    terms.push_back(std::move(term));
    return terms.size() - 1;
  }

  bool canFail() const;

  /// The term that is the whole of an output, if there is one.
  std::optional<std::size_t> termStoredIn(std::size_t output) const;

  /// Drops the terms that no write needs.
  void prune();

  std::int64_t count;
  std::int64_t width = 0;
  std::vector<Term> terms = {};
  std::vector<Write> writes = {};
};

/// The sums, or the means, of rows of a floating type.
RowLoop rowSums(DataType type, bool mean);

}  // namespace dodiff::detail
