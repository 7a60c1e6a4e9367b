// The rows of a table that one step reads, so that the updater can work on those alone.
#pragma once

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

/// A gradient that is in rows, as one list of all the reads.
struct RowReads {
  explicit RowReads(const SDVariable& gradient);

  SDVariable indices;  // of rank 1
  SDVariable slopes;
  SDVariable zeros;  // in the table's shape
  int axis;
};

/// A row may be read many times, and shapes are fixed. So each read has a place here, but only a row's last
/// read has its gradient; the others have zeros. What is computed for those is never kept, since of the
/// updates of one row, `scatterUpdate` keeps the last:
///
///   indices     5    2    5
///   gradients   a    b    c
///   `slopes`    0    b  a + c
struct ReadRows {
  /// Of a gradient that is in rows.
  explicit ReadRows(const SDVariable& gradient);

  SDVariable from(const SDVariable& table) const;
  SDVariable into(const SDVariable& table, const SDVariable& rows) const;

  SDVariable indices;  // of rank 1
  SDVariable slopes;
  int axis;
};

bool isInRows(const SDVariable& gradient);

/// Whether, of a gradient that is in rows, some may never have been read.
bool hasPaddedRows(const SDVariable& gradient);

}  // namespace dodiff::detail
