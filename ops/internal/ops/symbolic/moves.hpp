// Moves of elements by sizes that may be open.
#pragma once

#include "dodiff/autodiff/primitives.hpp"

#include "ops/symbolic/size.hpp"

namespace dodiff::detail::symbolic {

inline int rankOf(In x) { return x.shape().rank(); }
/// x itself if it has that type.
inline SDVariable as(In x, DataType type) { return x.dataType() == type ? x : cast(x, type); }

/// The axes from `begin` up to `end`.
std::vector<int> axesBetween(int begin, int end);
/// x with axes of size 1 after its own, up to this rank.
SDVariable withTrailingAxes(SDVariable x, int rank);
/// A vector, made to broadcast along one axis of an array of this rank.
SDVariable alongAxis(In vector, int axis, int rank);
SDVariable moveAxis(In x, int from, int to);

/// As Python's begin:end:step.
SDVariable sliced(In x, int axis, const Size& begin, const Size& end, std::int64_t step = 1);

enum class Margin { Constant, Reflect, Edge, Wrap };
/// A negative width cuts. `fill` is a scalar, by default 0.
SDVariable padded(In x, int axis, const Size& before, const Size& after, Margin margin = Margin::Constant,
                  In fill = {});

/// The place of each element in an array of these sizes, as Int64.
SDVariable placesIn(SameDiff& sd, const Sizes& sizes);
/// [count, taps]: the places along an axis that windows read.
SDVariable windowPlaces(SameDiff& sd, const Size& count, const Size& taps, int stride, int dilation);

}  // namespace dodiff::detail::symbolic
