// Shares the heads and their tiles of queries among the threads, by shape alone.

#include "linalg/attention/attention.hpp"

#include <algorithm>

#include "attention/head.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/threads/thread_scratch.hpp"
#include "product/pairwise_parts.hpp"

namespace dodiff::detail {
namespace {

constexpr std::int64_t enoughTasks = 8;

bool goesByRows(const AttentionSpec& spec) {
  return !spec.isGradient && !spec.needsStatistics && !spec.dropout && spec.queries <= 2 &&
         spec.valueWidth > 1;
}

/// Keys that have come from memory serve several blocks of queries, if that leaves enough tiles.
std::int64_t tileQueriesOf(const AttentionSpec& spec) {
  std::int64_t queries = 4 * blockQueries;
  while (queries > blockQueries &&
         (queries >= 2 * spec.queries || spec.heads.elementCount() * (spec.queries / queries) < enoughTasks))
    queries /= 2;
  return queries;
}

}  // namespace

Shape AttentionSpec::shapeOf(Input input) const {
  std::vector<std::int64_t> sizes = heads.toVector();
  sizes.push_back(input == Key || input == Value ? keys : queries);
  sizes.push_back(input == Mask ? keys : input == Query || input == Key ? width : valueWidth);
  return sizes;
}

std::int64_t AttentionSpec::startOf(Input input, std::int64_t head) const {
  std::int64_t start = windows[input].offset;
  for (int axis = heads.rank() - 1; axis >= 0; head /= heads[axis--])
    start += head % heads[axis] * windows[input].strides[axis];
  return start;
}

bool AttentionSpec::readThrough(Input input, const Walk& walk) {
  const Shape shape = shapeOf(input);
  if (windows[input].strides.empty() || shape.elementCount() == 0) return false;
  const std::optional<Walk> direct = Walk(shape, windows[input]).through(walk);
  const std::optional<Window> window = direct ? direct->over(shape) : std::nullopt;
  if (!window) return false;
  const std::int64_t step = window->strides.back();
  if (step != 1 && shape[-1] != 1 && (step != 0 || input != Mask)) return false;
  windows[input] = *window;
  return true;
}

/// Each part of a head's gradient has its own sums for the keys and the values, so there are few.
Attention::Attention(AttentionSpec spec)
    : spec_(std::move(spec)),
      tileQueries_(tileQueriesOf(spec_)),
      tiles_(ceilDivide(spec_.queries, tileQueries_)),
      parts_(std::max<std::int64_t>(1, tiles_)) {
  const std::int64_t heads = spec_.heads.elementCount();
  if (spec_.isGradient) parts_ = std::min(parts_, ceilDivide(enoughTasks, std::max<std::int64_t>(1, heads)));
  threadBytes_ = dispatch<types::floating>(spec_.type, [&]<class T>() {
    Carver<T> counter;
    if (spec_.isGradient) {
      const GradientTile<T> kernel(spec_, tileQueries_, counter);
    } else if (goesByRows(spec_)) {
      const ForwardRow<T> kernel(spec_, counter);
    } else {
      const ForwardTile<T> kernel(spec_, tileQueries_, counter);
    }
    return counter.bytes();
  });
  planRegisters(threadBytes_);
  const std::int64_t queriesOfPart = spec_.queries / parts_;
  const double cost = static_cast<double>(queriesOfPart + 4) * static_cast<double>(spec_.keys) *
                      static_cast<double>(spec_.width + spec_.valueWidth) / 4;
  tasks_ = Tasks(heads * parts_, grainFor(static_cast<std::int64_t>(std::min(cost, 1e9))));
}

std::size_t Attention::scratchBytes() const {
  if (!spec_.isGradient) return 0;
  return (parts_ - 1) * spec_.heads.elementCount() * spec_.keys * (spec_.width + spec_.valueWidth) *
         sizeOf(spec_.type);
}

template <class T>
void Attention::run(const Arrays& arrays) const {
  const std::int64_t allKeys = spec_.heads.elementCount() * spec_.keys;
  const auto output = [&](int index) { return static_cast<T*>(arrays.outputs[index]); };

  const auto ofKeys = [&](std::int64_t part) {
    return part == 0
               ? output(1)
               : static_cast<T*>(arrays.scratch) + (part - 1) * allKeys * (spec_.width + spec_.valueWidth);
  };
  const auto ofValues = [&](std::int64_t part) {
    return part == 0 ? output(2) : ofKeys(part) + allKeys * spec_.width;
  };
  const auto tileAt = [&](std::int64_t tile) {
    return Span{tile * tileQueries_, std::min(tileQueries_, spec_.queries - tile * tileQueries_)};
  };

  const auto runPart = [&](std::int64_t index, std::int64_t part) {
    const Head<T> head(spec_, arrays.inputs, index);
    Carver<T> memory(threadScratch(threadBytes_).registers());
    const std::int64_t row = index * spec_.queries;
    if (spec_.isGradient) {
      const typename GradientTile<T>::Arrays own{
          static_cast<const T*>(arrays.inputs[AttentionSpec::Result]) + row * spec_.valueWidth,
          static_cast<const std::int64_t*>(arrays.inputs[AttentionSpec::Statistics]) + 2 * row,
          output(0) + row * spec_.width, ofKeys(part) + index * spec_.keys * spec_.width,
          ofValues(part) + index * spec_.keys * spec_.valueWidth};
      std::fill_n(own.ofKeys, spec_.keys * spec_.width, T{0});
      std::fill_n(own.ofValues, spec_.keys * spec_.valueWidth, T{0});
      const GradientTile<T> kernel(spec_, tileQueries_, memory);
      for (std::int64_t tile = part; tile < tiles_; tile += parts_) kernel(head, tileAt(tile), own);
    } else if (goesByRows(spec_)) {
      const ForwardRow<T> kernel(spec_, memory);
      for (std::int64_t i = 0; i < spec_.queries; ++i)
        kernel(head, i, output(0) + (row + i) * spec_.valueWidth);
    } else {
      const Span tile = tileAt(parts_ - 1 - part);  // under a causal mask, the longest first
      ForwardTile<T>(spec_, tileQueries_, memory)(
          head, tile, output(0) + (row + tile.first) * spec_.valueWidth,
          spec_.needsStatistics ? static_cast<std::int64_t*>(arrays.outputs[1]) + 2 * (row + tile.first)
                                : nullptr);
    }
  };
  tasks_.run([&](std::int64_t begin, std::int64_t end) {
    for (; begin < end; ++begin) runPart(begin / parts_, begin % parts_);
  });
  if (!spec_.isGradient) return;
  addPairwise(parts_, allKeys * spec_.width, ofKeys);
  addPairwise(parts_, allKeys * spec_.valueWidth, ofValues);
}

void Attention::operator()(const Arrays& arrays) const {
  spec_.type == DataType::Float32 ? run<float>(arrays) : run<double>(arrays);
}

}  // namespace dodiff::detail
