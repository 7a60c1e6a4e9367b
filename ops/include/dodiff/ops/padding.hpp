#pragma once

#include <cstdint>

namespace dodiff {

/// Where windows of size k, s apart, lie along an axis of size n.
enum class Padding {
  Valid,  // (n - k) / s + 1 of them, all inside
  Same,   // ceil(n / s) of them, with the odd cell of padding last
};

/// The cells of padding at the two ends of an axis.
struct PadWidth {
  std::int64_t before, after;
};

}  // namespace dodiff
