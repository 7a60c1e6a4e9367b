// A sparse Jacobian of 100,000 rows, and the gradient of a long simulation in little memory.

#include <iostream>

#include <dodiff/dodiff.hpp>

using namespace dodiff;

namespace {

/// At each inner point of a line.
SDVariable secondDifference(const SDVariable& u) {
  return u[Slice{0, -2}] - 2 * u[Slice{1, -1}] + u[Slice{2}];
}

bool hasThreeDiagonals() {
  SameDiff sd;
  auto u = sd.var("u", NDArray::zeros({100002}, DataType::Float64));
  auto rate = sd.var("rate", NDArray::scalar(0.5));
  auto residual = secondDifference(u) + rate * exp(u[Slice{1, -1}]);
  SparseDerivative slopes = sparseJacobian(residual, {u, rate});
  std::cout << slopes.shape << ' ' << slopes.indices.shape() << '\n';  // [100000, 100003] [400000, 2]
  std::cout << slopes.values[Slice{0, 4}].eval() << '\n';              // 1, -1.5, 1, 1
  return slopes.indices.shape()[0] == 400000 && sum(slopes.values).eval().item<double>() == 150000;
}

bool simulatesInLittleMemory() {
  SameDiff sd;
  auto start = sd.constant(NDArray::normal({1000}, 1, 1, DataType::Float64));
  auto stiffness = sd.var("stiffness", NDArray::scalar(0.1));
  auto waveStep = [&](const SDVariables& u, const SDVariables& /*elements*/) {
    auto next = 2 * u[0] - u[1] + stiffness * secondDifference(pad(u[0], {{1, 1}}));
    return Scanned{.carry = {next, u[0]}};
  };
  auto last = scan({start, start}, {}, waveStep, {.length = 10000, .checkpointEvery = 100}).carry[0];
  Plan plan = sd.compile({.outputs = {grad(sum(square(last)), stiffness)}});
  std::cout << plan.describe().arenaBytes / 1000000 << " MB\n";  // 2 MB, where storing each step takes 80

  auto twice = rematerialize([&] { return SDVariables{sin(sin(last))}; })[0];
  const NDArray backward = grad(sum(twice), stiffness).eval();
  const NDArray forward = jvp(sum(twice), stiffness, onesLike(stiffness)).eval();
  return plan.describe().arenaBytes < 3000000 && allClose(backward, forward, {1e-9, 0}).passed();
}

}  // namespace

int main() { return hasThreeDiagonals() && simulatesInLittleMemory() ? 0 : 1; }
