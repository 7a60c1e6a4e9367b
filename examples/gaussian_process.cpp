// A Gaussian process learns its length, amplitude and noise from noisy points on sin(x), by their marginal
// likelihood, and then predicts between them.

#include <cmath>
#include <iostream>

#include <dodiff/dodiff.hpp>

int main() {
  using namespace dodiff;
  constexpr DataType type = DataType::Float64;
  constexpr int count = 100;
  constexpr double trueNoise = 0.1;
  SameDiff sd;
  auto x = sd.constant(NDArray::linspace(0, 9.9, count, type));
  auto y = sin(x) + NDArray::normal({count}, trueNoise, /*seed=*/1, type);

  auto positive = [&](const char* name) { return exp(sd.var(name, NDArray::scalar(0.0))); };
  auto length = positive("log length");
  auto amplitude = positive("log amplitude");
  auto noise = positive("log noise");
  auto kernel = [&](const SDVariable& a, const SDVariable& b) {
    return square(amplitude) * exp(-0.5 * square((expandDims(a, 1) - b) / length));
  };

  auto factor = cholesky(kernel(x, x) + square(noise) * NDArray::eye(count, count, type));
  auto whitened = triangularSolve(factor, y);
  auto loss = 0.5 * sum(square(whitened)) + sum(log(diagonal(factor)));  // -log likelihood, less a constant
  Plan step = sd.compile({.updates = minimize(loss, Adam{0.05})});
  for (int i = 0; i < 400; ++i) step.run();

  auto between = x + 0.05;
  auto predicted = matmul(kernel(between, x), triangularSolve(factor, whitened, {.adjoint = true}));
  const auto error = sqrt(squaredError(predicted, sin(between))).eval().item<double>();
  const auto foundNoise = noise.eval().item<double>();
  std::cout << "length " << length.eval() << ", noise " << foundNoise << ", error " << error << '\n';
  return std::abs(foundNoise / trueNoise - 1) < 0.2 && error < trueNoise / 2 ? 0 : 1;
}
