#include "parts/collector.hpp"

#include "dodiff/arrays/functions.hpp"

#include "linalg/array/array_access.hpp"
#include "linalg/array/shape_rules.hpp"
#include "linalg/errors/fail.hpp"
#include "train/meetings.hpp"

namespace dodiff::detail::parts {
namespace {

[[noreturn]] void failOnShapes(const Total& total) {
  fail(
      "{} is needed for all the examples of a batch at once, but its sizes differ between the batch's parts; "
      "pad the examples to one length",
      total.name);
}

/// With an axis for the examples, so that its other sizes show how long each is.
NDArray byExample(const NDArray& rows, std::int64_t examples) {
  std::vector<std::int64_t> sizes = withSize(rows.shape(), 0, rows.shape()[0] / examples).toVector();
  sizes.insert(sizes.begin(), examples);
  return rows.reshape(sizes);
}

NDArray asRows(const NDArray& examples) {
  const Shape& shape = examples.shape();
  return examples.reshape(withSize(subShape(shape, 1, shape.rank()), 0, shape[0] * shape[1]));
}

NDArray oneAfterAnother(const Total& total, const std::vector<NDArray>& pieces) {
  const Shape& shape = pieces.front().shape();
  std::int64_t rows = 0;
  for (const NDArray& piece : pieces) {
    if (withSize(piece.shape(), 0, shape[0]) != shape) failOnShapes(total);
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

/// Their rows or, for an extreme, the one row that holds it.
NDArray combined(const Total& total, const std::vector<NDArray>& pieces) {
  const NDArray all = oneAfterAnother(total, pieces);
  if (total.kind == Crossing::Join) return all;
  return total.kind == Crossing::Max ? max(all, 0, {.keepDims = true}) : min(all, 0, {.keepDims = true});
}

}  // namespace

void Collector::startStep() {
  entries_.assign(totals_.size(), {});
  incomplete_.clear();
  buckets_.clear();
}

void Collector::startPart(std::int64_t examples, bool counts, bool isLast) {
  examples_ = examples;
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
    entry.pieces.push_back(byExample(arrays[0], examples_).rows(0, counts_ ? examples_ : 0).dup());
  } else if (own.kind != Crossing::Rows) {
    entry.pieces.push_back(arrays[0]);  // an idle rank's is that of an example of the batch
    entry.pieces = {combined(own, entry.pieces)};
  } else {
    if (!entry.rows) entry.rows.emplace(own.tableRows, arrays[1]);
    if (counts_) entry.rows->add(arrays[0], arrays[1]);
  }
  if (isLast_) incomplete_.push_back(total);
}

void Collector::addToSum(const Total& total, Entry& entry, const NDArray& array) {
  if (entry.sum) {
    const NDArray& sum = entry.sum->values;
    if (sum.shape() != array.shape()) failOnShapes(total);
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
          entry.rows ? valueOfRows(totals_[total], *entry.rows) : valueOfPieces(totals_[total], entry);
    }
  }
}

std::vector<NDArray> Collector::valueOfPieces(const Total& total, Entry& entry) const {
  NDArray all = combined(total, std::exchange(entry.pieces, {}));
  if (ranks_ != nullptr) {
    std::vector<NDArray> pieces;
    for (const Arrays& each :
         gatherArrays(*ranks_, {"join their parts of a batch", total.label}, {{"", all}}))
      pieces.push_back(each.at(""));
    all = combined(total, pieces);
  }
  return {total.kind == Crossing::Join ? asRows(all) : all};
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
