// Finding a NaN, drawing a graph, and profiling a plan. Writes graph.dot and trace.json.

#include <fstream>
#include <iostream>

#include <dodiff/dodiff.hpp>

int main() {
  using namespace dodiff;
  SameDiff sd;
  auto x = sd.placeHolder("x", DataType::Float32, {-1, 4});
  auto hidden = [&] {
    auto scope = sd.withNameScope("dense");
    return tanh(matmul(x, sd.var("w", NDArray::normal({4, 3}, 1, 1))));
  }();
  auto loss = sqrt(sum(square(hidden))).rename("loss");
  auto slope = grad(loss, sd.getVariable("dense/w"));

  std::ofstream("graph.dot") << toDot({loss, slope});

  Plan plan = sd.compile({.feeds = {{"x", NDArray::normal({256, 4}, 1, 2)}}, .outputs = {loss, slope}});
  std::cout << plan.describe();
  const PlanProfile profile = plan.profile(100);
  std::cout << profile;
  std::ofstream("trace.json") << toTrace(profile);

  sd.setNonFiniteCheck(true);
  try {
    slope.eval({{"x", NDArray::zeros({1, 4})}});
  } catch (const Error& error) {
    std::cout << error.what() << '\n';
    return 0;
  }
  return 1;
}
