// Recovers a damped oscillator's stiffness and damping from its path, by differentiating through 10,000 steps
// of an integrator.

#include <cmath>
#include <iostream>
#include <vector>

#include <dodiff/dodiff.hpp>

using namespace dodiff;

namespace {

constexpr int steps = 10000;
constexpr double dt = 5e-4;
constexpr double trueStiffness = 4;
constexpr double trueDamping = 0.3;

/// The exact solution of x'' = -k x - c x' from x = 1 at rest, after each step.
NDArray observedPath() {
  const double decay = trueDamping / 2;
  const double frequency = std::sqrt(trueStiffness - decay * decay);
  std::vector<double> path(steps);
  for (int i = 0; i < steps; ++i) {
    const double t = (i + 1) * dt;
    path[i] = std::exp(-decay * t) * (std::cos(frequency * t) + decay / frequency * std::sin(frequency * t));
  }
  return NDArray::of({steps}, path);
}

}  // namespace

int main() {
  SameDiff sd;
  auto stiffness = sd.var("stiffness", NDArray::scalar(3.0));
  auto damping = sd.var("damping", NDArray::scalar(1.0));

  auto eulerStep = [&](const SDVariables& state, const SDVariables& /*elements*/) {
    auto velocity = state[1] - dt * (stiffness * state[0] + damping * state[1]);
    auto position = state[0] + dt * velocity;
    return Scanned{.carry = {position, velocity}, .outputs = {position}};
  };
  auto path = scan(sd, {1.0, 0.0}, eulerStep, {.length = steps}).outputs[0];
  auto loss = mean(square(path - observedPath()));

  Plan step = sd.compile({.updates = minimize(loss, Adam{0.05})});
  for (int i = 0; i < 250; ++i) step.run();
  const auto k = stiffness.getArr().item<double>();
  const auto c = damping.getArr().item<double>();
  std::cout << "stiffness " << k << ", damping " << c << '\n';
  return std::abs(k - trueStiffness) < 0.005 && std::abs(c - trueDamping) < 0.005 ? 0 : 1;
}
