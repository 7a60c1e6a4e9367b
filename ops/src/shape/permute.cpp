#include <numeric>
#include <vector>

#include "dodiff/ops/shape.hpp"

#include "autodiff/build.hpp"
#include "autodiff/rule_ops.hpp"

namespace dodiff {

using namespace detail;

SDVariable permute(const Argument& x, const Axes& order) {
  return build("permute", x, [&] { return permuted(x, order); });
}

SDVariable transpose(const Argument& x) {
  return build("transpose", x, [&] {
    std::vector<int> reversed(x.shape().rank());
    std::iota(reversed.rbegin(), reversed.rend(), 0);
    return permute(x, reversed);
  });
}

}  // namespace dodiff
