#include "nn/windows.hpp"

#include <algorithm>
#include <limits>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/attributes.hpp"

namespace dodiff::detail {
namespace {

/// With sizes and paddings below this, no arithmetic on windows overflows.
constexpr std::int64_t mostCells = std::numeric_limits<int>::max();

}  // namespace

Windows windowsOver(std::int64_t length, std::int64_t taps, std::int64_t stride, std::int64_t dilation,
                    const std::optional<PadWidth>& pads) {
  if (taps == 0 || taps > mostCells)
    fail("a window must have from 1 to {} cells along an axis, not {}", mostCells, taps);
  Windows windows{length, taps, stride, dilation};
  if (length == unknownSize || (taps == unknownSize && pads)) return windows;
  if (pads) {
    const std::int64_t room = length + pads->before + pads->after - windows.extent();
    windows.count = room < 0 ? 0 : room / stride + 1;
    windows.before = pads->before;
  } else {
    windows.count = ceilDivide(length, stride);
    windows.before = std::max<std::int64_t>(0, (windows.count - 1) * stride + windows.extent() - length) / 2;
  }
  return windows;
}

std::vector<int> forEachAxis(std::string_view role, const std::vector<int>& entries, int rank, int least) {
  if ((entries.size() != 1 && std::ssize(entries) != rank) || std::ranges::min(entries) < least) {
    fail("{} is {}, but must have {} of at least {}", role, Axes(entries),
         rank == 1 ? "one entry" : fmt::format("one or {} entries", rank == 2 ? "two" : std::to_string(rank)),
         least);
  }
  return entries.size() == 1 ? std::vector(rank, entries.front()) : entries;
}

std::array<int, 2> perAxis(std::string_view role, const std::vector<int>& entries, int rank, int least) {
  const std::vector<int> each = forEachAxis(role, entries, rank, least);
  return {rank == 1 ? least : each.front(), each.back()};
}

Attributes Sliding::attributesOf(int rank, const std::vector<int>& strides, const std::vector<int>& dilations,
                                 Padding padding, const std::vector<PadWidth>& pads) {
  requireEnumerator("Padding", padding, Padding::Same);
  Attributes attributes = {{"strides", listAttribute(perAxis("strides", strides, rank))},
                           {"dilations", listAttribute(perAxis("dilations", dilations, rank))}};
  if (padding == Padding::Same) {
    if (!pads.empty()) fail("give either Padding::Same or pads, not both");
    return attributes;
  }
  if (std::ssize(pads) > rank) fail("pads has {} entries for {} spatial axes", pads.size(), rank);
  const PadWidth first = pads.empty() || rank == 1 ? PadWidth{0, 0} : pads.front();
  const PadWidth second = pads.empty() ? first : pads.back();
  attributes["pads"] = std::vector{first.before, first.after, second.before, second.after};
  return attributes;
}

Sliding::Sliding(const Attributes& attributes)
    : strides(perAxis("strides", attribute<std::vector<int>>(attributes, "strides"), 2)),
      dilations(perAxis("dilations", attribute<std::vector<int>>(attributes, "dilations"), 2)) {
  if (!attributes.contains("pads")) return;
  const auto widths = attribute<std::vector<int>>(attributes, "pads");
  if (widths.size() != 4 || std::ranges::min(widths) < 0)
    fail("pads must be two widths of 0 or more for each axis");
  pads = {PadWidth{widths[0], widths[1]}, PadWidth{widths[2], widths[3]}};
}

Windows Sliding::along(int axis, std::int64_t length, std::int64_t taps) const {
  return windowsOver(length, taps, strides.at(axis), dilations.at(axis), pads.at(axis));
}

Windows Sliding::fitting(int axis, const Input& x, int axisOfX, std::int64_t taps) const {
  const Windows windows = along(axis, x.shape[axisOfX], taps);
  if (windows.count == 0 && pads.at(axis)) {
    fail(
        "a window that spans {} cells does not fit in the {} of {} {} on axis {}; pad it, or use a smaller "
        "window",
        windows.extent(), windows.length, x, x.shape, axisOfX);
  }
  return windows;
}

void Sliding::requireFit(const Input& x, DataFormat format, const Shape& window) const {
  x.requireRank(window.rank() + 2);
  const int first = channelAxisOf(x, format) == 1 ? 2 : 1;
  for (int i = 0; i < window.rank(); ++i) fitting(2 - window.rank() + i, x, first + i, window[i]);
}

int channelAxisOf(const Input& x, DataFormat format) {
  requireEnumerator("DataFormat", format, DataFormat::NCHW);
  x.requireRankAtLeast(2);
  return format == DataFormat::NHWC ? x.shape.rank() - 1 : 1;
}

SDVariable asImages(const SDVariable& x, int rank, DataFormat format,
                    const std::function<SDVariable(const SDVariable&)>& function) {
  Input(x).requireRank(rank + 2);
  const bool channelsLast = channelAxisOf(Input(x), format) != 1;
  const int missingAxis = channelsLast ? 1 : 2;
  SDVariable images = rank == 1 ? expandDims(x, missingAxis) : x;
  images = channelsLast ? function(images) : permute(function(permute(images, {0, 2, 3, 1})), {0, 3, 1, 2});
  return rank == 1 ? squeeze(images, missingAxis) : images;
}

}  // namespace dodiff::detail
