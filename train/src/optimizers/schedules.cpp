#include "dodiff/train/schedules.hpp"

#include <numbers>

#include "dodiff/ops/math.hpp"

#include "linalg/errors/settings.hpp"

namespace dodiff {

using namespace detail;

Schedule stepDecay(std::int64_t steps, double factor) {
  requireAtLeast("stepDecay: steps", steps, 1);
  requireNonNegative("stepDecay: factor", factor);
  return [=](const SDVariable& step) { return pow(factor, floor(step / steps)); };
}

Schedule exponentialDecay(std::int64_t steps, double factor) {
  requireAtLeast("exponentialDecay: steps", steps, 1);
  requireNonNegative("exponentialDecay: factor", factor);
  return [=](const SDVariable& step) { return pow(factor, step / steps); };
}

Schedule cosineDecay(std::int64_t steps, double finalShare) {
  requireAtLeast("cosineDecay: steps", steps, 1);
  requireNonNegative("cosineDecay: finalShare", finalShare);
  return [=](const SDVariable& step) {
    return finalShare + (1 - finalShare) / 2 * (1 + cos(std::numbers::pi * minimum(step / steps, 1)));
  };
}

Schedule warmUp(std::int64_t steps, const Schedule& then) {
  requireAtLeast("warmUp: steps", steps, 0);
  if (steps == 0) return then;
  return [=](const SDVariable& step) {
    const SDVariable rising = minimum((step + 1) / steps, 1);
    return then ? where(step < steps, rising, then(maximum(step - steps, 0))) : rising;
  };
}

}  // namespace dodiff
