// A function that is templated on its number type, differentiated by calling it with Real.

#include <cmath>
#include <iostream>
#include <vector>

#include <dodiff/dodiff.hpp>

namespace {

/// The energy of a spring to the origin, which goes slack below a length of 1.
template <class T>
T energy(const T* point) {
  using dodiff::where;
  using std::hypot;
  const T stretch = hypot(point[0], point[1]) - 1;
  return where(stretch > 0, stretch * stretch / 2, T(0));
}

}  // namespace

int main() {
  using namespace dodiff;
  SameDiff sd;
  auto point = sd.var("point", NDArray::of<double>({2}, {3, 4}));
  auto value = fromReal(sd, energy(toReals(point).data()));
  std::cout << value.eval() << ' ' << grad(value, point).eval() << '\n';  // 8 [2.4, 3.2]

  const std::vector<double> plain = {3, 4};
  return energy(plain.data()) == value.eval().toDouble() &&
                 allClose(grad(value, point).eval(), 0.8 * point.getArr())
             ? 0
             : 1;
}
