// Two workloads in Ceres's dual numbers, for scalar_workloads.py to load. Each function does its work `calls`
// times, since one call from Python would take longer than the work.

#include <algorithm>

#include <ceres/jet.h>

#include "../small_models.hpp"

namespace {

template <int Count>
std::array<ceres::Jet<double, Count>, Count> seeded(const double* values) {
  std::array<ceres::Jet<double, Count>, Count> jets;
  for (int i = 0; i < Count; ++i) jets[i] = {values[i], i};
  return jets;
}

/// Keeps the compiler from doing the work only once.
void forgetMemory() { asm volatile("" : : : "memory"); }

using Jet = ceres::Jet<double, 4>;

struct Populations {
  Populations operator+(const Populations& other) const {
    return {prey + other.prey, predators + other.predators};
  }
  Populations operator*(double factor) const { return {prey * factor, predators * factor}; }

  Jet prey, predators;
};

}  // namespace

extern "C" {

/// Gives the value, and then the gradient.
void lotkaVolterra(const double* rates, const double* start, double* results, int calls) {
  for (; calls > 0; --calls, forgetMemory()) {
    const auto p = seeded<4>(rates);
    const auto slope = [&](const Populations& y) {
      return Populations{y.prey * (p[0] - p[1] * y.predators), y.predators * (p[3] * y.prey - p[2])};
    };
    Populations y{Jet(start[0]), Jet(start[1])};
    for (int step = 0; step < bench::lotkaVolterraSteps; ++step) y = bench::rungeKutta(y, slope);
    const Jet loss = y.prey * y.prey + y.predators * y.predators;
    results[0] = loss.a;
    std::ranges::copy(loss.v, results + 1);
  }
}

/// Gives the residual, and then its Jacobian.
void reprojection(const double* parameters, const double* seen, double* results, int calls) {
  for (; calls > 0; --calls, forgetMemory()) {
    const auto image = bench::projected(seeded<12>(parameters).data());
    for (std::ptrdiff_t i = 0; i < 2; ++i) {
      results[i] = image[i].a - seen[i];
      std::ranges::copy(image[i].v, results + 2 + 12 * i);
    }
  }
}
}
