#include "onnx/ops/sliding.hpp"

#include <algorithm>

#include "autodiff/attributes.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {

std::vector<int> perSpatialAxis(N n, const std::string& name, int least, int entries) {
  const int rank = rankOf(n[0]) - 2;
  if (rank < 1) fail("its input has shape {}, but needs a batch, channels and a spatial axis", n[0].shape());
  std::vector<int> list = toInts(n.integers(name));
  if (list.empty()) list.assign(static_cast<std::size_t>(rank) * entries, least);
  if (std::ssize(list) != std::int64_t{rank} * entries || std::ranges::min(list) < least)
    fail("attribute \"{}\" is {}, but must have {} entries of at least {}", name, Axes(list), rank * entries,
         least);
  return list;
}

std::vector<SlidingAxis> slidingOf(N n, In filter) {
  std::vector<int> window = perSpatialAxis(n, "kernel_shape", 1);
  if (!filter.empty()) {
    const Shape own = subShape(filter.shape(), std::min(2, rankOf(filter)), rankOf(filter));
    const bool isGiven = n.has("kernel_shape");
    if (own.rank() != std::ssize(window) ||
        (isGiven ? !mayEqual(own, n.integers("kernel_shape")) : !isKnown(own)))
      fail("its filter has shape {}, which does not suit its input or its kernel_shape", filter.shape());
    if (!isGiven) window = toInts(own.toVector());
  } else if (!n.has("kernel_shape")) {
    fail("attribute \"kernel_shape\" is missing");
  }
  const std::vector<int> strides = perSpatialAxis(n, "strides", 1);
  const std::vector<int> dilations = perSpatialAxis(n, "dilations", 1);
  const std::vector<int> pads = perSpatialAxis(n, "pads", 0, 2);
  if (n.text("auto_pad", "NOTSET") != "NOTSET" && std::ranges::max(pads) > 0)
    fail("it has both auto_pad and pads");
  std::vector<SlidingAxis> axes;
  for (std::size_t i = 0; i < window.size(); ++i)
    axes.push_back({window[i], strides[i], dilations[i], {pads[i], pads[window.size() + i]}});
  return axes;
}

std::optional<std::pair<Size, Size>> automaticPads(N n, const SlidingAxis& axis, const Size& length) {
  const std::string_view mode = n.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (!mode.starts_with("SAME")) return {};
  const Size total = samePadding(length, axis.extent(), axis.stride);
  const Size half = roundedDown(total / 2);
  return mode == "SAME_UPPER" ? std::pair(half, total - half) : std::pair(total - half, half);
}

Slid listsOf(std::span<const SlidingAxis> axes) {
  Slid lists;
  for (const SlidingAxis& axis : axes) {
    lists.window.push_back(axis.window);
    lists.strides.push_back(axis.stride);
    lists.dilations.push_back(axis.dilation);
    lists.pads.push_back(axis.pads);
  }
  return lists;
}

}  // namespace dodiff::detail::interchange
