// The attributes that every reduction has, and the shapes that follow from them.
#pragma once

#include <algorithm>
#include <vector>

#include "autodiff/attributes.hpp"
#include "autodiff/checks.hpp"

namespace dodiff::detail {

struct Reduction {
  static Reduction from(const Attributes& attributes) {
    return {attribute<Axes>(attributes, "axes"), attribute<bool>(attributes, "keepDims")};
  }
  Attributes attributes() const { return {{"axes", listAttribute(axes)}, {"keepDims", keepDims}}; }

  /// Throws on an axis that is out of range or repeated.
  Shape shapeOf(const Input& x) const {
    const Axes reduced = x.axes(axes);
    std::vector<std::int64_t> sizes;
    for (int axis = 0; axis < x.shape.rank(); ++axis) {
      if (std::ranges::count(reduced, axis) == 0) {
        sizes.push_back(x.shape[axis]);
      } else if (keepDims) {
        sizes.push_back(1);
      }
    }
    return sizes;
  }

  /// How the result lies within an input of this rank.
  Alignment alignment(int rank) const { return keepDims ? Alignment() : otherAxes(axes, rank); }

  Axes axes;
  bool keepDims;
};

inline Axes allAxes(const SDVariable& x) { return otherAxes({}, x.shape().rank()); }

}  // namespace dodiff::detail
