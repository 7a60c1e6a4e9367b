#include "quantized/pool_codes.hpp"

#include <limits>

#include "linalg/array/type_set.hpp"
#include "linalg/elementwise/xtensor_runs.hpp"
#include "linalg/simd/simd.hpp"

namespace dodiff::detail {
namespace {

/// The pixels under one window.
template <class T>
struct Patch {
  template <class Visit>
  void forEachPixel(const Visit& visit) const {
    for (std::int64_t y = 0; y < height; ++y) {
      for (std::int64_t x = 0; x < width; ++x) visit(first + y * rowStride + x * channels);
    }
  }

  const T* first;
  std::int64_t height, width, rowStride, channels;
};

/// Calls `reduce(patch, out)` for each pixel of some of the output's rows.
template <class T, class Reduce>
void forEachPatch(const CodePooling& pooling, const T* in, std::int64_t begin, std::int64_t end, T* out,
                  const Reduce& reduce) {
  const auto [images, rows, columns, channels] = pooling;
  const std::int64_t rowStride = columns.length * channels.length;
  out += begin * columns.count * channels.count;
  for (std::int64_t line = begin; line < end; ++line) {
    const std::int64_t row = line % rows.count;
    const T* top = in + (line / rows.count * rows.length + rows.begin(row)) * rowStride;
    for (std::int64_t column = 0; column < columns.count; ++column, out += channels.count) {
      const Patch<T> patch{top + columns.begin(column) * channels.length, rows.end(row) - rows.begin(row),
                           columns.end(column) - columns.begin(column), rowStride, channels.length};
      if (channels.size == 1) {
        reduce(patch, out);
        continue;
      }
      for (std::int64_t i = 0; i < channels.count; ++i) {
        out[i] = *std::max_element(patch.first + channels.begin(i), patch.first + channels.end(i));
      }
    }
  }
}

template <class T>
void reduceInRegisters(const Patch<T>& patch, T* out) {
  if (patch.channels < lanes<T>) {
    for (std::int64_t channel = 0; channel < patch.channels; ++channel) {
      T largest = patch.first[channel];
      patch.forEachPixel([&](const T* pixel) { largest = std::max(largest, pixel[channel]); });
      out[channel] = largest;
    }
    return;
  }
  // Two registers at a time, which halves the cost of walking the window. The last ones may overlap.
  const std::int64_t last = patch.channels - lanes<T>;
  for (std::int64_t next = 0; next < patch.channels; next += 2 * lanes<T>) {
    const std::int64_t first = std::min(next, last);
    const std::int64_t second = std::min(next + lanes<T>, last);
    Batch<T> ofFirst(std::numeric_limits<T>::min());
    Batch<T> ofSecond = ofFirst;
    patch.forEachPixel([&](const T* pixel) {
      ofFirst = xsimd::max(ofFirst, load(pixel + first));
      ofSecond = xsimd::max(ofSecond, load(pixel + second));
    });
    ofFirst.store_unaligned(out + first);
    ofSecond.store_unaligned(out + second);
  }
}

}  // namespace

void poolByRuns(const CodePooling& pooling, const NDArray& in, NDArray& out) {
  dispatch<types::byte>(in.dataType(), [&]<class T>() {
    const auto reduce = [](const Patch<T>& patch, T* result) {
      auto largest = adaptRun(result, patch.channels);
      largest.fill(std::numeric_limits<T>::min());
      patch.forEachPixel([&](const T* pixel) {
        xt::noalias(largest) = xt::maximum(largest, adaptRun(pixel, patch.channels));
      });
    };
    forEachPatch(pooling, in.values<T>().data(), 0, pooling.images * pooling.rows.count,
                 out.values<T>().data(), reduce);
  });
}

PoolRows poolRows(DataType type) {
  return dispatch<types::byte>(type, []<class T>() -> PoolRows {
    return [](const CodePooling& pooling, const void* in, std::int64_t begin, std::int64_t end, void* out) {
      forEachPatch(pooling, static_cast<const T*>(in), begin, end, static_cast<T*>(out),
                   [](const Patch<T>& patch, T* result) { reduceInRegisters(patch, result); });
    };
  });
}

}  // namespace dodiff::detail
