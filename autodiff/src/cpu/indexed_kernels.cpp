#include <algorithm>
#include <cmath>
#include <tuple>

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
  return {.run = run, .scratchBytes = prepared.scratchBytes(), .inPlace = {ArgSet::only(0)}, .canFail = true};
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

}  // namespace

Kernel hostCallOf(const GatherStep& gather) {
  const AxisSplit x = gather.x;
  const std::int64_t count = gather.count;
  const Tasks tasks(x.inner == 0 ? 0 : x.outer * count, grainFor(x.inner + 8));
  return dispatch(gather.type, [&, read = gather.indices]<class T>() {
    const auto run = [=](const Buffers& buffers) {
      auto* places = static_cast<std::int64_t*>(buffers.scratch);
      for (std::int64_t i = 0; i < count; ++i) places[i] = read(buffers.inputs[1], i, x.length);
      tasks.run([&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t row = begin, block = begin / count, i = begin % count; row < end; ++row) {
          const T* from = buffers.input<T>(0) + (block * x.length + places[i]) * x.inner;
          T* to = buffers.output<T>() + row * x.inner;
          *to = *from;
          if (x.inner > 1) std::copy_n(from, x.inner, to);  // a call, which single elements are spared
          if (++i == count) std::tie(i, block) = std::pair(0, block + 1);
        }
      });
    };
    return Kernel{.run = run, .scratchBytes = count * sizeof(std::int64_t), .canFail = true};
  });
}

Kernel hostCallOf(const ScatterStep& scatter) {
  if (scatter.combine == Combine::Add) return scatterKernel<Combine::Add, types::numeric>(scatter.places);
  if (scatter.combine == Combine::Max) return scatterKernel<Combine::Max, types::real>(scatter.places);
  return scatterKernel<Combine::Replace, types::all>(scatter.places);
}

}  // namespace dodiff::detail
