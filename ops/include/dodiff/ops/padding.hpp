#pragma once

namespace dodiff {

/// Where windows of size k, s apart, lie along an axis of size n.
enum class Padding {
  Valid,  // (n - k) / s + 1 of them, all inside
  Same,   // ceil(n / s) of them, with the odd cell of padding last
};

}  // namespace dodiff
