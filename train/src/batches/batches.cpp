#include "batches/batches.hpp"

#include <algorithm>
#include <cmath>

#include "linalg/array/array_access.hpp"
#include "linalg/array/shape_rules.hpp"
#include "linalg/array/strides.hpp"
#include "linalg/errors/call_site.hpp"
#include "linalg/errors/settings.hpp"
#include "linalg/threads/tasks.hpp"
#include "seeds.hpp"

namespace dodiff {
namespace detail {
namespace {

constexpr std::int64_t mostExamples = std::int64_t{1} << 31;

std::int64_t exampleCount(const Arrays& arrays) {
  if (arrays.empty()) fail("the data has no array");
  const auto& [firstName, first] = *arrays.begin();
  for (const auto& [name, array] : arrays) {
    if (array.shape().rank() == 0)
      fail("\"{}\" has no axis of examples; what is the same in every batch goes in feeds", name);
    if (array.shape()[0] != first.shape()[0]) {
      fail("\"{}\" has {} examples, but \"{}\" has {}", name, array.shape()[0], firstName, first.shape()[0]);
    }
  }
  return first.shape()[0];
}

NDArray allocateRows(const NDArray& like, std::int64_t rows) {
  return allocateArray(withSize(like.shape(), 0, rows), like.dataType());
}

/// The threads share the rows as a plan's steps do, so each finds its own in its cache.
void copyRows(const NDArray& from, std::span<const std::int64_t> rows, const NDArray& to) {
  constexpr std::int64_t rowsAhead = 4;
  constexpr std::size_t mostPrefetched = 1024;
  if (to.elementCount() == 0) return;
  const std::size_t bytes = byteCount(to) / to.shape()[0];
  const auto* source = static_cast<const std::byte*>(rawData(from));
  auto* target = static_cast<std::byte*>(writableData(to));
  Tasks(std::ssize(rows), grainFor(static_cast<std::int64_t>(bytes)))
      .run([&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i) {
          const std::byte* later = source + rows[std::min(i + rowsAhead, std::ssize(rows) - 1)] * bytes;
          for (std::size_t at = 0; at < std::min(bytes, mostPrefetched); at += bufferAlignment)
            __builtin_prefetch(later + at);
          std::memcpy(target + i * bytes, source + rows[i] * bytes, bytes);
        }
      });
}

Arrays copyOfRows(const Arrays& arrays, std::span<const std::int64_t> rows) {
  Arrays copies;
  for (const auto& [name, array] : arrays)
    copyRows(array, rows, copies[name] = allocateRows(array, std::ssize(rows)));
  return copies;
}

class ArraySource final : public DataSource {
 public:
  explicit ArraySource(const Arrays& arrays) : arrays_(arrays), size_(exampleCount(arrays)) {}

  std::int64_t size() const override { return size_; }

  Arrays read(const BatchRequest& request) override {
    const std::span<const std::int64_t> rows = request.examples;
    const bool isRun =
        std::ranges::adjacent_find(rows, [](auto a, auto b) { return b != a + 1; }) == rows.end();
    Arrays batch;
    for (const auto& [name, array] : arrays_) {
      if (isRun) {
        batch.emplace(name, array.rows(rows.front(), rows.back() + 1));
        continue;
      }
      NDArray& buffer = buffers_[name];
      if (buffer.shape()[0] < std::ssize(rows)) buffer = allocateRows(array, std::ssize(rows));
      copyRows(array, rows, batch[name] = buffer.rows(0, std::ssize(rows)));
    }
    return batch;
  }

 private:
  Arrays arrays_, buffers_;
  std::int64_t size_;
};

}  // namespace

std::int64_t stepSizeOf(const TrainingConfig& config) {
  requireAtLeast("batchSize", config.batchSize, 1);
  requireAtLeast("accumulate", config.accumulate, 1);
  return config.batchSize > INT64_MAX / config.accumulate ? INT64_MAX : config.batchSize * config.accumulate;
}

Division Division::of(const TrainingConfig& config) {
  const std::int64_t ranks = config.cluster.size();
  if (ranks == 1 && config.accumulate == 1) return {};
  return {config.cluster.rank(), ranks,
          ceilDivide(std::clamp<std::int64_t>(config.batchSize, 1, mostExamples), ranks)};
}

Batches::Batches(const DataSet& data, std::int64_t batchSize, bool dropLast, const Division& division)
    : own_(data.source() == nullptr ? std::make_unique<ArraySource>(data.arrays()) : nullptr),
      source_(own_ ? own_.get() : data.source()),
      size_(batchSize),
      division_(division) {
  const std::int64_t examples = source_->size();
  requireAtLeast("batchSize", batchSize, 1);
  if (examples < 1 || examples > mostExamples)
    fail("the data has {} examples, but must have from 1 to {}", examples, mostExamples);
  count_ = dropLast ? examples / batchSize : (examples - 1) / batchSize + 1;
  if (count_ == 0) fail("with dropLast, {} examples make no batch of {}", examples, batchSize);
  order_ = inOrder(examples);
}

void Batches::shuffle(std::uint64_t seed) { order_ = shuffled(examples(), seed); }

std::vector<BatchPart> Batches::partsOf(std::int64_t batch) const {
  const auto [each, spare] = std::div(sizeOf(batch), division_.ranks);
  const auto startOf = [&](std::int64_t rank) { return rank * each + std::min(rank, spare); };
  std::vector<BatchPart> parts;
  for (std::int64_t at = startOf(division_.rank), end = startOf(division_.rank + 1); at < end;
       at += parts.back().count)
    parts.push_back({at, std::min(division_.partSize, end - at)});
  return parts;
}

Arrays Batches::read(std::int64_t batch, std::uint64_t seed, const BatchPart& part) {
  const std::uint64_t own = part.count == sizeOf(batch) ? seed : derivedSeed(seed, "part", part.first);
  Arrays arrays =
      source_->read({std::span(order_).subspan(batch * size_ + part.first, part.count), own, seed});
  for (const auto& [name, array] : arrays) {
    if (!division_.divides() || (array.shape().rank() != 0 && array.shape()[0] == part.count)) continue;
    fail(
        "the source gave \"{}\" in shape {} for {} examples. With a cluster or accumulate, each array needs "
        "the examples along its first axis",
        name, array.shape(), part.count);
  }
  return arrays;
}

}  // namespace detail

DataSet::DataSet() = default;
DataSet::DataSet(Arrays arrays) : arrays_(std::move(arrays)) {}
DataSet::DataSet(std::initializer_list<Arrays::value_type> arrays) : arrays_(arrays) {}
DataSet::DataSet(DataSource& source) : source_(&source) {}

DataSplit splitData(const Arrays& data, double heldOutShare, std::uint64_t seed) {
  using namespace detail;
  return located({"splitData"}, [&] {
    requireBelowOne("heldOutShare", heldOutShare);
    const std::int64_t count = exampleCount(data);
    const std::int64_t held = std::llround(heldOutShare * static_cast<double>(count));
    if (held == 0 || held == count)
      fail("a share of {} of {} examples leaves one part empty", heldOutShare, count);
    const std::vector<std::int64_t> order = shuffled(count, derivedSeed(seed, "split"));
    return DataSplit{copyOfRows(data, std::span(order).subspan(held)),
                     copyOfRows(data, std::span(order).first(held))};
  });
}

}  // namespace dodiff
