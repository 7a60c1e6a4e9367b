#include "ops/moving_average.hpp"

#include <cmath>
#include <limits>

#include "dodiff/ops/math.hpp"

#include "autodiff/define_elementwise.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

struct MovingAverage {
  static constexpr std::string_view name = "moving_average";
  static constexpr TypeSet types = types::floating;
  template <class T>
  static T kernel(T average, T value, T share) {
    const T next = (1 - share) * average + share * value;
    return std::abs(next) < std::numeric_limits<T>::min() ? 0 : next;
  }
  static SDVariables doDiff(In g, In average, In value, In share, In) {
    return {chain(g, 1 - share), chain(g, share), chain(g, value - average)};
  }
};

}  // namespace

SDVariable movingAverage(const SDVariable& average, const SDVariable& value, double share) {
  return applyElementwise<MovingAverage>("movingAverage", Operand(average), Operand(value), Operand(share));
}

void registerMovingAverage(OpRegistry& registry) { registerElementwise<MovingAverage>(registry); }

}  // namespace dodiff::detail
