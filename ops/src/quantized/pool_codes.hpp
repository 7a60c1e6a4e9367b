// The two kernels of QuantizedMaxPool, on NHWC codes.
#pragma once

#include <algorithm>
#include <cstdint>

#include "dodiff/linalg/ndarray.hpp"
#include "dodiff/ops/padding.hpp"

#include "linalg/strides.hpp"

namespace dodiff::detail {

/// The windows along one axis. Each is cut to the part that lies inside the input, which is never empty.
struct Windows {
  Windows(std::int64_t inputLength, std::int64_t windowSize, std::int64_t windowStride, Padding padding)
      : length(inputLength),
        size(windowSize),
        stride(windowStride),
        count(padding == Padding::Same ? ceilDivide(length, stride) : (length - size) / stride + 1),
        before(std::max<std::int64_t>(0, (count - 1) * stride + size - length) / 2) {
    if (length == unknownSize) count = unknownSize;
  }

  std::int64_t begin(std::int64_t window) const {
    return std::max<std::int64_t>(0, window * stride - before);
  }
  std::int64_t end(std::int64_t window) const { return std::min(length, window * stride - before + size); }

  std::int64_t length, size, stride, count;
  std::int64_t before;  // the cells of padding before the input
};

struct Pooling {
  std::int64_t images;
  Windows rows, columns, channels;
};

/// Takes the maximum of run after run with xtensor.
void poolByRuns(const Pooling& pooling, const NDArray& in, NDArray& out);

/// Pools the output's rows from `begin` up to `end`, counted through all the images.
using PoolRows = void (*)(const Pooling& pooling, const void* in, std::int64_t begin, std::int64_t end,
                          void* out);
PoolRows poolRows(DataType type);

}  // namespace dodiff::detail
