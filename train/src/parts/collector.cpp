#include "parts/collector.hpp"

#include "linalg/array/array_access.hpp"
#include "linalg/array/shape_rules.hpp"
#include "linalg/errors/fail.hpp"
#include "train/meetings.hpp"

namespace dodiff::detail::parts {
namespace {

[[noreturn]] void failOnShapes(const Total& total, const Shape& one, const Shape& other) {
  fail(
      "{} is put together from all the parts of a batch, but is {} in one and {} in another; pad the "
      "examples to one length",
      total.name, one, other);
}

NDArray oneAfterAnother(const Total& total, const std::vector<NDArray>& pieces) {
  const Shape& shape = pieces.front().shape();
  std::int64_t rows = 0;
  for (const NDArray& piece : pieces) {
    if (withSize(piece.shape(), 0, shape[0]) != shape) failOnShapes(total, shape, piece.shape());
    rows += piece.shape()[0];
  }
  NDArray all = allocateArray(withSize(shape, 0, rows), pieces.front().dataType());
  rows = 0;
  for (const NDArray& piece : pieces) {
    copyValues(piece, all.rows(rows, rows + piece.shape()[0]));
    rows += piece.shape()[0];
  }
  return all;
}

}  // namespace

void Collector::startStep() {
  entries_.assign(totals_.size(), {});
  incomplete_.clear();
  buckets_.clear();
}

void Collector::startPart(bool counts, bool isLast) {
  counts_ = counts;
  isLast_ = isLast;
  ignores_ = false;
}

void Collector::add(std::size_t total, std::span<const NDArray> arrays) {
  if (ignores_) return;
  const Total& own = totals_[total];
  Entry& entry = entries_[total];
  if (own.kind == Crossing::Sum) {
    addToSum(own, entry, arrays[0]);
  } else if (own.kind == Crossing::Join) {
    entry.pieces.push_back((counts_ ? arrays[0] : arrays[0].rows(0, 0)).dup());
  } else {
    if (!entry.rows) entry.rows.emplace(own.tableRows, arrays[1]);
    if (counts_) entry.rows->add(arrays[0], arrays[1]);
  }
  if (isLast_) incomplete_.push_back(total);
}

void Collector::addToSum(const Total& total, Entry& entry, const NDArray& array) {
  if (entry.sum) {
    const NDArray& sum = entry.sum->values;
    if (sum.shape() != array.shape()) failOnShapes(total, sum.shape(), array.shape());
    addNumbers(array.dataType(), rawData(array), byteCount(array), writableData(sum));
  } else {
    entry.sum = buckets_.place(array.shape(), array.dataType(), total.label);
    copyValues(counts_ ? array : NDArray::zeros(array.shape(), array.dataType()), entry.sum->values);
  }
  if (isLast_) buckets_.finish(*entry.sum);
}

void Collector::complete() {
  buckets_.flush();
  for (const std::size_t total : std::exchange(incomplete_, {})) {
    Entry& entry = entries_[total];
    if (entry.sum) {
      entry.value = {entry.sum->values};
    } else {
      entry.value =
          entry.rows ? valueOfRows(totals_[total], *entry.rows) : valueOfJoin(totals_[total], entry);
    }
  }
}

std::vector<NDArray> Collector::valueOfJoin(const Total& total, Entry& entry) const {
  const NDArray own = oneAfterAnother(total, std::exchange(entry.pieces, {}));
  if (ranks_ == nullptr) return {own};
  std::vector<NDArray> pieces;
  for (const Arrays& each : gatherArrays(*ranks_, {"join examples", total.label}, {{"", own}}))
    pieces.push_back(each.at(""));
  return {oneAfterAnother(total, pieces)};
}

std::vector<NDArray> Collector::valueOfRows(const Total& total, const MergedRows& own) const {
  if (ranks_ == nullptr) return own.filledUp();
  const Arrays shown = own.shown();
  MergedRows all(total.tableRows, shown.at("rows"));
  for (const Arrays& each : gatherArrays(*ranks_, {"sum the rows of a table", total.label}, shown))
    all.add(each);
  return all.filledUp();
}

}  // namespace dodiff::detail::parts
