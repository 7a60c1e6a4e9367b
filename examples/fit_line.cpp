#include <iostream>

#include <dodiff/dodiff.hpp>

int main() {
  using namespace dodiff;
  SameDiff sd;
  auto x = sd.constant(NDArray::normal({64}, /*stddev=*/1, /*seed=*/0));
  auto w = sd.var("w", NDArray::scalar(0.0F));
  auto b = sd.var("b", NDArray::scalar(0.0F));
  auto loss = mean(square(w * x + b - (3 * x + 2)));
  Plan step = sd.compile({.updates = minimize(loss, Sgd{.learningRate = 0.1})});
  for (int i = 0; i < 100; ++i) step.run();
  std::cout << "w = " << w.getArr() << ", b = " << b.getArr() << '\n';  // w = 3, b = 2
}
