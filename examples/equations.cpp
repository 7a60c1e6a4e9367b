// The snippets of docs/solvers.md.

#include <iostream>

#include <dodiff/dodiff.hpp>

int main() {
  using namespace dodiff;
  SameDiff sd;

  auto eccentricity = sd.var("eccentricity", NDArray::scalar(0.5));
  auto kepler = [&](const SDVariable& angle) { return angle - eccentricity * sin(angle) - 1; };
  auto angle = findRoot(sd.constant(NDArray::scalar(1.0)), kepler);
  std::cout << angle.eval() << ' ' << grad(angle, eccentricity).eval() << '\n';  // 1.4987 1.03467

  auto tension = sd.var("tension", NDArray::scalar(2.0));
  auto load = sd.constant(NDArray::ones({999}, DataType::Float64));
  auto sag = conjugateGradient(load, [&](const SDVariable& u) {
    auto padded = pad(u, {{1, 1}});
    return tension * (2 * u - padded[Slice{0, -2}] - padded[Slice{2}]);
  });
  std::cout << grad(sag[499], tension).eval() << '\n';  // -31250

  auto iterate = [&](const SDVariables& x, const SDVariables&) { return Scanned{{x[0] - kepler(x[0])}}; };
  auto own = implicitRoot(scan(sd, {1.0}, iterate, {.length = 50}).carry[0], kepler);

  return allClose(grad(own, eccentricity).eval(), (sin(angle) / (1 - eccentricity * cos(angle))).eval()) &&
                 allClose(grad(sag[499], tension).eval(), NDArray::scalar(-31250.0), {1e-8})
             ? 0
             : 1;
}
