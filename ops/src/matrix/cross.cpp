#include "dodiff/ops/math.hpp"
#include "dodiff/ops/matrix.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"

namespace dodiff {

using namespace detail;

SDVariable cross(const Companion& a, const Companion& b) {
  return buildOn<2>("cross", {a, b}, [](In left, In right) {
    Input(right).requireSameTypeAs(Input(left));
    const auto components = [](In x) {
      const Input vectors(x);
      vectors.requireType(types::numeric);
      vectors.requireRankAtLeast(1);
      if (!mayEqual(vectors.shape[-1], 3))
        fail("{} has shape {}, but its last size must be 3", vectors, vectors.shape);
      return split(x, {1, 1, 1}, -1);
    };
    const SDVariables u = components(left);
    const SDVariables v = components(right);
    if (!broadcastShapes(left.shape(), right.shape()))
      fail("{} {} and {} {} do not broadcast", Input(left), left.shape(), Input(right), right.shape());
    SDVariables parts;
    for (const int i : {1, 2, 0}) {
      const SDVariable forward = u[i] * v[(i + 1) % 3];
      parts.push_back(forward - u[(i + 1) % 3] * v[i]);
    }
    return concat(parts, -1);
  });
}

}  // namespace dodiff
