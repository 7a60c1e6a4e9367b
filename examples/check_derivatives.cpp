// Checks derivatives that were written by hand. One of them has a mistake.

#include <cmath>
#include <iostream>

#include <dodiff/dodiff.hpp>

int main() {
  using Numbers = std::vector<double>;
  auto f = [](const Numbers& x) { return x[0] * std::sin(x[1]) + x[0] * x[0]; };
  auto gradient = [](const Numbers& x) {
    return Numbers{std::sin(x[1]) + 2 * x[0], -x[0] * std::cos(x[1])};  // a sign is wrong
  };
  const dodiff::GradCheckReport report = dodiff::checkGradients(f, gradient, {2.0, 0.5});
  std::cout << report << '\n';

  auto polar = [](const Numbers& x) { return Numbers{x[0] * std::cos(x[1]), x[0] * std::sin(x[1])}; };
  auto jacobian = [](const Numbers& x) {
    return Numbers{std::cos(x[1]), -x[0] * std::sin(x[1]),  // the row of the first output
                   std::sin(x[1]), x[0] * std::cos(x[1])};
  };
  const bool isRight = dodiff::checkJacobian(polar, jacobian, {2.0, 0.5}).passed();

  return isRight && report.findings().wrong == 1 ? 0 : 1;
}
