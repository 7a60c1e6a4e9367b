// Resampling and rearranging images. x is [batch, spatial axes..., channels], or with NCHW has its channels
// second. Unless a function says otherwise, it takes floating types and any number of spatial axes.
#pragma once

#include <cstdint>
#include <vector>

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/ops/data_format.hpp"

namespace dodiff {

/// How an image is read between its pixels.
enum class Interpolation {
  Nearest,  // for any type
  Linear,
  Cubic,
};

/// How resize reads x.
struct ResizeAttrs {
  Interpolation mode = Interpolation::Linear;
  bool alignCorners = false;  // match the centres of the corner pixels, not the images' edges
  bool antialias = false;  // when shrinking, average all the pixels that a new one covers; not with Nearest
  DataFormat dataFormat = DataFormat::NHWC;
};

/// PyTorch's interpolate, to a size for each spatial axis. Nearest is its "nearest-exact".
SDVariable resize(const Argument& x, const std::vector<std::int64_t>& sizes, const ResizeAttrs& attrs = {});

/// The same, to the spatial sizes of another image, which may be open.
SDVariable resizeLike(const Argument& x, const SDVariable& like, const ResizeAttrs& attrs = {});

/// What lies beyond an image's edges.
enum class GridPadding { Zeros, Border, Reflection };

/// How gridSample reads x.
struct GridAttrs {
  Interpolation mode = Interpolation::Linear;
  GridPadding padding = GridPadding::Zeros;
  bool alignCorners = false;  // -1 and 1 are the centres of the corner pixels, not the image's edges
  DataFormat dataFormat = DataFormat::NHWC;
};

/// PyTorch's grid_sample: x at the points of a floating grid, [batch, spatial axes..., coordinates].
/// Coordinates run from -1 to 1, and that of the last axis comes first: (x, y) for an image.
SDVariable gridSample(const Argument& x, const Companion& grid, const GridAttrs& attrs = {});

/// The grid of these n sizes under each of the affine transforms, [batch, n, n + 1].
SDVariable affineGrid(const Argument& transforms, const std::vector<std::int64_t>& sizes,
                      bool alignCorners = false);

/// How a block of pixels lies among the channels.
struct BlockAttrs {
  DataFormat dataFormat = DataFormat::NHWC;
  bool byChannel =
      false;  // each channel's block is in one piece, as in PyTorch; by default each pixel's channels are
};

/// Moves each square block of pixels into the channels, and back. For any type, and two spatial axes.
SDVariable spaceToDepth(const Argument& x, int block, const BlockAttrs& attrs = {});
SDVariable depthToSpace(const Argument& x, int block, const BlockAttrs& attrs = {});

/// Between red, green and blue, and hue, saturation and value. They lie along the last axis, and run from 0
/// to 1. A hue beyond that goes round.
SDVariable rgbToHsv(const Argument& rgb);
SDVariable hsvToRgb(const Argument& hsv);

}  // namespace dodiff
