// Newton's method on Rosenbrock's function, whose minimum is at (1, 1).

#include <iostream>

#include <dodiff/dodiff.hpp>

int main() {
  using namespace dodiff;
  SameDiff sd;
  auto point = sd.var("point", NDArray::of<double>({2}, {-1.2, 1}));
  auto f = square(1 - point[0]) + 100 * square(point[1] - square(point[0]));

  auto curvature = hessian(f, point);
  Plan newton = sd.compile({.updates = {{point, point - solve(curvature, grad(f, point))}}});
  for (int i = 0; i < 10; ++i) newton.run();
  std::cout << "minimum at " << point.getArr() << ", with Hessian\n" << curvature.eval() << '\n';

  auto exact = NDArray::of<double>({2, 2}, {802, -400, -400, 200});
  return (norm2(point - 1) + norm2(curvature - exact)).eval().item<double>() < 1e-10 ? 0 : 1;
}
