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
  static std::int64_t countOf(std::int64_t length, std::int64_t size, std::int64_t stride, Padding padding) {
    if (length == unknownSize) return length;
    return padding == Padding::Same ? ceilDivide(length, stride) : (length - size) / stride + 1;
  }

  std::int64_t begin(std::int64_t window) const {
    return std::max<std::int64_t>(0, window * stride - before());
  }
  std::int64_t end(std::int64_t window) const { return std::min(length, window * stride - before() + size); }

  /// The cells of padding before the input.
  std::int64_t before() const { return std::max<std::int64_t>(0, (count - 1) * stride + size - length) / 2; }

  std::int64_t length, size, stride, count;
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
