// Colouring a sparse Jacobian, after Curtis, Powell and Reid. Columns that share no row can have one colour,
// and one product with their sum gives them all:
//
//   a b . .      with the colours 0 1 0 1:
//   . c d .      J (1 0 1 0) = (a d e)
//   . . e f      J (0 1 0 1) = (b c f)
//
// Rows that share no column can likewise share a pass in reverse mode.
//
// A long row would give each of its columns a colour of its own. So the longest rows may go by reverse mode
// and the rest by forward mode, or the longest columns by forward mode and the rest by reverse mode.
#pragma once

#include <cstdint>
#include <vector>

#include "autodiff/pattern.hpp"

namespace dodiff::detail {

struct Coloring {
  static constexpr std::int32_t none = -1;  // of a row or a column that no pass needs

  std::vector<std::int32_t> colors = {};
  std::int32_t count = 0;
};

/// The passes that give a matrix.
struct Compression {
  /// Where an entry is found: in the pass of some colour, at an element of y in forward mode, and else of the
  /// xs.
  struct Place {
    bool isForward;
    std::int32_t color;
    std::int64_t element;
  };
  Place placeOf(std::int64_t row, std::int64_t column) const;

  std::int32_t passes() const { return columns.count + rows.count; }

  enum class Kind : std::uint8_t { LongRowsInReverse, LongColumnsForward, Symmetric };
  Kind kind;
  Coloring columns;  // for forward mode
  Coloring rows;     // for reverse mode
};

enum class Modes : std::uint8_t { Both, Reverse, Forward };

/// The fewest passes that it finds in these modes.
Compression compressionOf(const Pattern& pattern, Modes modes);

/// For a symmetric matrix, in reverse mode. Of two mirrored entries, only one need be found.
Compression symmetricCompressionOf(const Pattern& pattern);

}  // namespace dodiff::detail
