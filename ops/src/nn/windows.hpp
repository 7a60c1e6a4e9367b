// From an op's attributes to the windows of its convolution or pooling.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "dodiff/ops/data_format.hpp"
#include "dodiff/ops/padding.hpp"

#include "autodiff/checks.hpp"
#include "autodiff/program/window_steps.hpp"

namespace dodiff::detail {

/// With no `pads`, as Padding::Same. The count is unknown if a size is, and 0 if no window fits.
Windows windowsOver(std::int64_t length, std::int64_t taps, std::int64_t stride, std::int64_t dilation,
                    const std::optional<PadWidth>& pads);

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

/// From a list with an entry for each of `rank` spatial axes, or one for all. Entries are at least `least`.
std::vector<int> forEachAxis(std::string_view role, const std::vector<int>& entries, int rank, int least = 1);

/// The same for one or two axes, as two. An axis that is not there has `least`.
std::array<int, 2> perAxis(std::string_view role, const std::vector<int>& entries, int rank, int least = 1);

/// Applies `function`, which takes and returns NHWC images, to an x of either format with `rank` spatial
/// axes.
SDVariable asImages(const SDVariable& x, int rank, DataFormat format,
                    const std::function<SDVariable(const SDVariable&)>& function);

/// The types, ranks and channels of a convolution with `rank` spatial axes.
void checkConvolved(const Input& x, const Input& filter, int rank, int groups, DataFormat format,
                    bool transposed);

/// The last axis, or the second.
int channelAxisOf(const Input& x, DataFormat format);

}  // namespace dodiff::detail
