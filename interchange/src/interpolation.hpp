// Reading an array between its elements.
#pragma once

#include "dodiff/dodiff.hpp"

#include "size.hpp"

namespace dodiff::detail::interchange {

/// Linear, or cubic with Keys's coefficient `a`.
struct Interpolation {
  std::optional<double> a = {};

  int radius() const { return a ? 2 : 1; }
  /// The weight of an element at this distance.
  SDVariable weightAt(In distance) const;
};

/// The sum of x's entries along an axis at Int64 places [count, taps], times weights of that shape. Places
/// beyond an end read that end.
SDVariable weightedTaps(In x, int axis, In places, In weights);

/// x at `count` places along an axis, held within it.
SDVariable takenAt(In x, int axis, In places);

}  // namespace dodiff::detail::interchange
