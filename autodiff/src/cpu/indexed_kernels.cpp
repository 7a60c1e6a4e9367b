#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "cpu/array_kernels.hpp"
#include "cpu/summed_rows.hpp"
#include "linalg/threads/tasks.hpp"

namespace dodiff::detail {
namespace {

using Combine = ScatterStep::Combine;

/// The rows of one block, each of which takes its updates as they come.
template <Combine How, class T>
struct CombinedRows {
  static T combined([[maybe_unused]] T old, T update) {
    if constexpr (How == Combine::Add) {
      return old + update;
    } else if constexpr (How == Combine::Max) {
      return old > update || std::isnan(old) ? old : update;
    } else if constexpr (How == Combine::Min) {
      return old < update || std::isnan(old) ? old : update;
    } else {
      return update;
    }
  }

  std::size_t scratchBytes() const { return 0; }
  void open(T* block, void* /*scratch*/) { rows = block; }
  void take(std::int64_t index, const T* update) const {
    T* row = rows + index * width;
    for (std::int64_t j = 0; j < width; ++j) row[j] = combined(row[j], update[j]);
  }
  void close() const {}

  std::int64_t width;
  T* rows = nullptr;
};

/// On one thread, since repeated indices meet in one element.
template <class T, class Rows>
Kernel scatterInto(const Rows& prepared, const GatherStep& places) {
  const auto run = [prepared, x = places.x, count = places.count,
                    read = places.indices](const Buffers& buffers) {
    T* out = buffers.output<T>();
    if (out != buffers.input<T>(0)) std::copy_n(buffers.input<T>(0), x.outer * x.length * x.inner, out);
    const T* update = buffers.input<T>(2);
    // With nothing to write, one block is enough to check the indices.
    const std::int64_t blocks = count * x.inner == 0 ? std::min<std::int64_t>(x.outer, 1) : x.outer;
    for (std::int64_t block = 0; block < blocks; ++block) {
      Rows rows = prepared;
      rows.open(out + block * x.length * x.inner, buffers.scratch);
      for (std::int64_t i = 0; i < count; ++i, update += x.inner)
        rows.take(read(buffers.inputs[1], i, x.length), update);
      rows.close();
    }
  };
  return {.run = run,
          .scratchBytes = prepared.scratchBytes(),
          .inPlace = {ArgSet::only(0)},
          .canFail = !places.areInRange};
}

template <Combine How, TypeSet Accepted>
Kernel scatterKernel(const GatherStep& places) {
  return dispatch<Accepted>(places.type, [&]<class T>() {
    const AxisSplit& x = places.x;
    if constexpr (How == Combine::Add && !std::same_as<T, Total<T>>) {
      if (places.count > termsPerAccumulator && x.inner != 0)
        return scatterInto<T>(SummedRows<T>(x.length, x.inner, places.count), places);
    }
    return scatterInto<T>(CombinedRows<How, T>{x.inner}, places);
  });
}

/// Copies the rows from `begin` up to `end`, counted through all blocks. A Word stands for any type of its
/// size.
template <class Word, class Index>
void gatherRows(const AxisSplit x, const void* in, std::span<const Index> places, std::int64_t begin,
                std::int64_t end, void* out) {
  const std::int64_t count = std::ssize(places);
  for (std::int64_t row = begin; row < end;) {
    const Word* block = static_cast<const Word*>(in) + row / count * x.length * x.inner;
    const std::span some = places.subspan(row % count, std::min(count - row % count, end - row));
    Word* to = static_cast<Word*>(out) + row * x.inner;
    if (x.inner == 1) {
      for (const Index place : some) *to++ = block[place];
    } else {
      for (const Index place : some) to = std::copy_n(block + place * x.inner, x.inner, to);
    }
    row += std::ssize(some);
  }
}

}  // namespace

Kernel hostCallOf(const GatherStep& gather) {
  const AxisSplit x = gather.x;
  const std::int64_t count = gather.count;
  const Tasks tasks(x.inner == 0 ? 0 : x.outer * count, grainFor(x.inner + 8));
  return dispatch(gather.type, [&, read = gather.indices, areInRange = gather.areInRange]<class T>() {
    using Word = std::array<std::byte, sizeof(T)>;
    const auto run = [=](const Buffers& buffers) {
      const auto gatherAt = [&]<class Index>(const Index* places) {
        tasks.run([&](std::int64_t begin, std::int64_t end) {
          gatherRows<Word, Index>(x, buffers.inputs[0], std::span(places, count), begin, end,
                                  buffers.outputs[0]);
        });
      };
      if (areInRange)
        return read.isWide() ? gatherAt(buffers.input<std::int64_t>(1))
                             : gatherAt(buffers.input<std::int32_t>(1));
      auto* places = static_cast<std::int64_t*>(buffers.scratch);
      for (std::int64_t i = 0; i < count; ++i) places[i] = read(buffers.inputs[1], i, x.length);
      gatherAt(places);
    };
    return Kernel{
        .run = run, .scratchBytes = areInRange ? 0 : count * sizeof(std::int64_t), .canFail = !areInRange};
  });
}

Kernel hostCallOf(const ScatterStep& scatter) {
  if (scatter.combine == Combine::Add) return scatterKernel<Combine::Add, types::numeric>(scatter.places);
  if (scatter.combine == Combine::Max) return scatterKernel<Combine::Max, types::real>(scatter.places);
  if (scatter.combine == Combine::Min) return scatterKernel<Combine::Min, types::real>(scatter.places);
  return scatterKernel<Combine::Replace, types::all>(scatter.places);
}

}  // namespace dodiff::detail
