#pragma once

#include <array>

#include "support/support.hpp"

namespace dodiff::test {

/// What two runs of a plan give: the outputs and the updated variables, or else an error.
struct Outcome {
  std::vector<NDArray> arrays;
  std::string error;
};

/// Checks that native code and the interpreter have the same outcome, and returns it. The variables are put
/// back as they were.
inline Outcome checkedBothWays(SameDiff& sd, PlanSpec spec) {
  const auto outcome = [&](bool native) {
    std::vector<NDArray> before;
    for (const Update& update : spec.updates) before.push_back(update.variable.getArr());
    spec.passes.native = native;
    Plan plan = sd.compile(spec);
    Outcome result;
    for (int run = 0; run < 2 && result.error.empty(); ++run) {
      result.error = errorOf([&] { plan.run(); });
      for (int i = 0; i < std::ssize(spec.outputs) && result.error.empty(); ++i)
        result.arrays.push_back(plan.output(i).dup());
      for (const Update& update : spec.updates) result.arrays.push_back(update.variable.getArr());
    }
    for (std::size_t i = 0; i < before.size(); ++i) spec.updates[i].variable.setArray(before[i]);
    return result;
  };
  const Outcome interpreted = outcome(false);
  Outcome native = outcome(true);
  REQUIRE(native.error == interpreted.error);
  for (std::size_t i = 0; i < native.arrays.size(); ++i) {
    CAPTURE(i);
    REQUIRE(sameBits(native.arrays[i], interpreted.arrays.at(i)));
  }
  return native;
}

/// An array in which every few elements are zeros of either sign, infinities, NaN, or very large or small.
inline NDArray withOddValues(const NDArray& array, std::size_t seed) {
  constexpr std::array odd = {0.0, -0.0, infinity, -infinity, notANumber, 1.0,     -1.0,
                              2.0, 0.5,  3e9,      -1e19,     1e300,      -1e-310, 1e-42};
  NDArray wide = array.castTo(DataType::Float64);
  const std::span values = wide.values<double>();
  for (std::size_t i = seed % 3; i < values.size(); i += 3) values[i] = odd[(seed + i / 3) % odd.size()];
  return wide.castTo(array.dataType());
}

}  // namespace dodiff::test
