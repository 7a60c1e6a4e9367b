// The two kernels of QuantizedMaxPool, on NHWC codes.
#pragma once

#include <cstdint>

#include "dodiff/linalg/ndarray.hpp"

#include "nn/windows.hpp"

namespace dodiff::detail {

struct CodePooling {
  std::int64_t images;
  Windows rows, columns, channels;
};

/// Takes the maximum of run after run with xtensor.
void poolByRuns(const CodePooling& pooling, const NDArray& in, NDArray& out);

/// Pools the output's rows from `begin` up to `end`, counted through all the images.
using PoolRows = void (*)(const CodePooling& pooling, const void* in, std::int64_t begin, std::int64_t end,
                          void* out);
PoolRows poolRows(DataType type);

}  // namespace dodiff::detail
