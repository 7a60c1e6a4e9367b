// The rows of a table that one step reads, so that the updater can work on those alone.
#pragma once

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

/// A row may be read many times, and shapes are fixed. So each read has a place here, but only a row's last
/// read has its gradient; the others have zeros. What is computed for those is never kept, since of the
/// updates of one row, `scatterUpdate` keeps the last:
///
///   indices     5    2    5
///   gradients   a    b    c
///   `slopes`    0    b  a + c
struct ReadRows {
  /// Of a gradient that passes one of the tests below.
  explicit ReadRows(const SDVariable& gradient);

  SDVariable from(const SDVariable& table) const;
  SDVariable into(const SDVariable& table, const SDVariable& rows) const;

  SDVariable indices;  // of rank 1
  SDVariable slopes;
  int axis;
};

/// Whether a gradient is in rows, which are exactly those that were read.
bool areRowsKnown(const SDVariable& gradient);

/// Whether working on the rows of a gradient is likely to be quicker than working on all of it.
bool hasFewRows(const SDVariable& gradient);

}  // namespace dodiff::detail
