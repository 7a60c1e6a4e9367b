// What the ops on images share with the importers, whose operators take more ranks and options.
#pragma once

#include <algorithm>
#include <optional>

#include "dodiff/ops/convolution.hpp"
#include "dodiff/ops/image.hpp"

#include "ops/symbolic/moves.hpp"

namespace dodiff::detail::symbolic {

/// The functions of dodiff/ops/convolution.hpp, for as many spatial axes as x has.
SDVariable convolution(In x, In filter, const ConvAttrs& attrs);
SDVariable transposedConvolution(In x, In filter, const ConvTransposeAttrs& attrs);
SDVariable pooling(In x, const std::vector<int>& window, const PoolAttrs& attrs, bool maximum);

/// For ceil mode: enough padding at the end for a last window that is cut short, but for none that starts in
/// it.
inline std::int64_t roundedUpPad(std::int64_t after, int stride, std::int64_t extent) {
  return std::max(after, std::min(after + stride - 1, extent - 1));
}

/// How an array is read between its elements: linearly, or by cubics with Keys's coefficient `a`.
struct Blend {
  std::optional<double> a = {};

  int radius() const { return a ? 2 : 1; }
  /// The weight of an element at this distance.
  SDVariable weightAt(In distance) const;
};

/// For antialiasing: a blend is stretched by the ratio of two lengths, if that is above 1.
struct Stretch {
  Size from, to;
};

struct Resampling {
  Blend blend = {};
  std::optional<Stretch> stretch = {};
  bool excludesOutside = false;  // else places beyond an end read that end
};

/// x along an axis at the floating places `sources`, [count].
SDVariable resampled(In x, int axis, In sources, const Resampling& how = {});

/// x at whole places along an axis, held within it.
SDVariable takenAt(In x, int axis, In places);

/// affineGrid, for sizes that may be open.
SDVariable affineGridOf(In transforms, const Sizes& sizes, bool alignCorners);

/// A size with a fraction as a Float64 scalar. It must not be negative.
SDVariable fractionOf(SameDiff& sd, const Size& size);

}  // namespace dodiff::detail::symbolic
