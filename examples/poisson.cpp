// A network learns to solve u'' = -pi^2 sin(pi x) on [0, 1], with u = 0 at both ends, from the equation
// alone.

#include <iostream>
#include <numbers>

#include <dodiff/dodiff.hpp>

using namespace dodiff;

namespace {

NDArray evenPoints(int count) {
  return NDArray::linspace(0, 1, count, DataType::Float64).reshape({count, 1});
}

}  // namespace

int main() {
  using std::numbers::pi;
  constexpr DataType type = DataType::Float64;
  SameDiff sd;
  auto x = sd.placeHolder("x", type, {-1, 1});
  auto hidden = tanh(x * sd.var("w1", NDArray::normal({16}, 1, 1, type)) +
                     sd.var("b1", NDArray::normal({16}, 1, 2, type)));
  auto u = x * (1 - x) * matmul(hidden, sd.var("w2", NDArray::normal({16, 1}, 0.25, 3, type)));

  // Each row of u depends on its own x alone, so the gradient of their sum holds each one's derivative.
  auto loss = mean(square(grad(grad(u, x), x) + pi * pi * sin(pi * x)));
  for (const double rate : {1e-2, 1e-3}) {
    Plan step = sd.compile({.feeds = {{"x", evenPoints(32)}}, .updates = minimize(loss, Adam{rate})});
    for (int i = 0; i < 5000; ++i) step.run();
  }

  const double error = max(abs(u - sin(pi * x))).eval({{"x", evenPoints(1001)}}).toDouble();
  std::cout << "largest error: " << error << '\n';
  return error < 1e-3 ? 0 : 1;
}
