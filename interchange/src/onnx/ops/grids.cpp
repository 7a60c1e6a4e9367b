#include "onnx/ops/families.hpp"
#include "ops/symbolic/images.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

SDVariable sampledByGrid(N n) {
  const std::string_view mode = n.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = n.choice("padding_mode", {"zeros", "border", "reflection"});
  GridAttrs attrs{.alignCorners = n.flag("align_corners"), .dataFormat = DataFormat::NCHW};
  if (!mode.ends_with("linear"))
    attrs.mode = mode == "nearest" ? Interpolation::Nearest : Interpolation::Cubic;
  if (padding != "zeros") attrs.padding = padding == "border" ? GridPadding::Border : GridPadding::Reflection;
  const bool widens = mode != "nearest" && !types::floating.has(n[0].dataType());
  return as(gridSample(widens ? cast(n[0], n[1].dataType()) : n[0], n[1], attrs), n[0].dataType());
}

SDVariable affineGridFor(N n) {
  const Sizes all = n.sizes(1);
  if (all.size() != 4 && all.size() != 5) fail("its size has {} entries, but must have 4 or 5", all.size());
  return affineGridOf(n[0], {all.begin() + 2, all.end()}, n.flag("align_corners"));
}

}  // namespace

Table onnxGrids() {
  return {
      {"GridSample", sampledByGrid, "align_corners mode padding_mode"},
      {"AffineGrid", affineGridFor, "align_corners"},
  };
}

}  // namespace dodiff::detail::interchange
