#include "parts/merged_rows.hpp"

#include <algorithm>

#include "linalg/array/array_access.hpp"
#include "linalg/array/shape_rules.hpp"

namespace dodiff::detail::parts {

MergedRows::MergedRows(std::int64_t tableRows, const NDArray& like)
    : tableRows_(tableRows),
      type_(like.dataType()),
      shape_(withSize(like.shape(), 0, 0)),
      rowBytes_(byteCount(withSize(shape_, 0, 1), type_)) {}

void MergedRows::merge(const NDArray& indices, const NDArray& rows) {
  const auto* row = static_cast<const std::byte*>(rawData(rows));
  for (const std::int64_t given : indices.values<std::int64_t>()) {
    const auto [place, isNew] = places_.try_emplace(given < 0 ? given + tableRows_ : given, bytes_.size());
    if (isNew) {
      indices_.push_back(place->first);
      bytes_.insert(bytes_.end(), row, row + rowBytes_);
    } else {
      addNumbers(type_, row, rowBytes_, bytes_.data() + place->second);
    }
    row += rowBytes_;
  }
}

void MergedRows::add(const NDArray& indices, const NDArray& rows) {
  merge(indices, rows);
  reads_ += indices.elementCount();
}

void MergedRows::add(const Arrays& shown) {
  merge(shown.at("indices"), shown.at("rows"));
  reads_ += shown.at("reads").item<std::int64_t>();
}

Arrays MergedRows::shown() const {
  return {{"indices", ArrayAccess::view({indices_.size()}, DataType::Int64, indices_.data(), true)},
          {"rows", ArrayAccess::view(withSize(shape_, 0, std::ssize(indices_)), type_, bytes_.data(), true)},
          {"reads", NDArray::scalar(reads_)}};
}

std::vector<NDArray> MergedRows::filledUp() const {
  const std::int64_t count = std::min(reads_, tableRows_);
  std::vector<std::int64_t> indices = indices_;
  if (count != 0) indices.resize(count, indices_.front());
  const NDArray rows = NDArray::zeros(withSize(shape_, 0, count), type_);
  copyBytes(bytes_.data(), bytes_.size(), writableData(rows));
  return {NDArray::of({count}, indices), rows};
}

}  // namespace dodiff::detail::parts
