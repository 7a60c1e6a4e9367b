// The attributes that convolutions and pools share.
#pragma once

#include "import/mapping.hpp"

namespace dodiff::detail::interchange {

/// How windows slide along one spatial axis.
struct SlidingAxis {
  int window, stride, dilation;
  PadWidth pads;

  std::int64_t extent() const { return std::int64_t{window - 1} * dilation + 1; }
};

/// A list with so many entries for each spatial axis, all at least `least`, which is the default.
std::vector<int> perSpatialAxis(N n, const std::string& name, int least, int entries = 1);

/// With the pads that the node lists. The window is its kernel_shape, or else the filter's.
std::vector<SlidingAxis> slidingOf(N n, In filter = {});

/// The widths that auto_pad asks for along an axis of this length; none if it asks for no padding.
std::optional<std::pair<Size, Size>> automaticPads(N n, const SlidingAxis& axis, const Size& length);

struct Slid {
  std::vector<int> window, strides, dilations;
  std::vector<PadWidth> pads;
};
Slid listsOf(std::span<const SlidingAxis> axes);

}  // namespace dodiff::detail::interchange
