// xtensor over contiguous runs, the only layout on which it is fast.
#pragma once

#include <array>
#include <cstdint>

#include "dodiff/xtensor.hpp"

namespace dodiff::detail {

template <class T>
auto adaptRun(T* first, std::int64_t count) {
  const auto size = static_cast<std::size_t>(count);
  return xt::adapt(std::move(first), size, xt::no_ownership(), std::array{size});
}

}  // namespace dodiff::detail
