#pragma once

#include <unordered_map>
#include <vector>

#include "dodiff/linalg/ndarray.hpp"

namespace dodiff::detail::parts {

/// Rows of a table's gradient, each the sum of all that has been added for its index.
class MergedRows {
 public:
  /// For rows like those of this array.
  MergedRows(std::int64_t tableRows, const NDArray& like);

  /// `indices` are Int64, and may count from the end.
  void add(const NDArray& indices, const NDArray& rows);

  /// What another rank's `shown` gave.
  void add(const Arrays& shown);

  /// Views, which the next `add` ends.
  Arrays shown() const;

  /// The indices and the rows. How many are distinct varies from batch to batch, and each count would need a
  /// plan. So zeros for the first index fill them up to as many as there could have been.
  std::vector<NDArray> filledUp() const;

 private:
  void merge(const NDArray& indices, const NDArray& rows);

  std::int64_t tableRows_;
  DataType type_;
  Shape shape_;  // of no rows
  std::size_t rowBytes_;
  std::int64_t reads_ = 0;
  std::unordered_map<std::int64_t, std::size_t> places_;
  std::vector<std::int64_t> indices_;
  std::vector<std::byte> bytes_;
};

}  // namespace dodiff::detail::parts
