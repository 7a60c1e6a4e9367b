// Where the windows of convolution and pooling lie.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <optional>

#include "dodiff/ops/data_format.hpp"
#include "dodiff/ops/padding.hpp"

#include "autodiff/checks.hpp"
#include "linalg/array/strides.hpp"

namespace dodiff::detail {

/// The windows along one axis. Each has `size` taps, `dilation` apart.
struct Windows {
  /// With no `pads`, as Padding::Same. The count is unknown if a size is, and 0 if no window fits.
  Windows(std::int64_t inputLength, std::int64_t taps, std::int64_t windowStride, std::int64_t tapDistance,
          const std::optional<PadWidth>& pads);

  std::int64_t extent() const { return (size - 1) * dilation + 1; }

  /// No cell lies in more windows than this.
  std::int64_t mostOverlap() const { return std::min({count, size, ceilDivide(extent(), stride)}); }

  /// Where a tap lies in the input; in the padding if that is below 0, or not below the length.
  std::int64_t place(std::int64_t window, std::int64_t tap) const {
    return window * stride - before + tap * dilation;
  }

  /// The cells of the input that a window spans are those from begin up to end.
  std::int64_t begin(std::int64_t window) const { return std::max<std::int64_t>(0, place(window, 0)); }
  std::int64_t end(std::int64_t window) const { return std::min(length, place(window, 0) + extent()); }

  /// The taps that lie inside the input are those from the first up to the second.
  std::pair<std::int64_t, std::int64_t> tapsInside(std::int64_t window) const {
    const auto reaching = [&](std::int64_t cell) {
      const std::int64_t distance = std::max<std::int64_t>(0, cell - place(window, 0));
      return std::min(size, dilation == 1 ? distance : ceilDivide(distance, dilation));
    };
    return {reaching(0), reaching(length)};
  }

  std::int64_t length, size, stride, dilation;
  std::int64_t count = unknownSize;
  std::int64_t before = 0;  // the cells of padding before the input
};

/// The attributes that say how windows slide over the two spatial axes of an NHWC image.
struct Sliding {
  /// From a user's lists for `rank` spatial axes. A single axis is the second of two.
  static Attributes attributesOf(int rank, const std::vector<int>& strides, const std::vector<int>& dilations,
                                 Padding padding, const std::vector<PadWidth>& pads);

  explicit Sliding(const Attributes& attributes);

  /// `axis` is 0 or 1.
  Windows along(int axis, std::int64_t length, std::int64_t taps) const;

  /// The same, but it throws if no window fits in x.
  Windows fitting(int axis, const Input& x, int axisOfX, std::int64_t taps) const;

  /// The same check on a user's own x, for a window with a size for each of its spatial axes.
  void requireFit(const Input& x, DataFormat format, const Shape& window) const;

  std::array<int, 2> strides, dilations;
  std::array<std::optional<PadWidth>, 2> pads;
};

/// A list with an entry for each of `rank` spatial axes, or one for all, as two. Entries are at least
/// `least`, which is also that of an axis that is not there.
std::array<int, 2> perAxis(std::string_view role, const std::vector<int>& entries, int rank, int least = 1);

/// Applies `function`, which takes and returns NHWC images, to an x of either format with `rank` spatial
/// axes.
SDVariable asImages(const SDVariable& x, int rank, DataFormat format,
                    const std::function<SDVariable(const SDVariable&)>& function);

/// The last axis, or the second.
int channelAxisOf(const Input& x, DataFormat format);

}  // namespace dodiff::detail
