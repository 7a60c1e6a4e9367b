// Convolution, pooling and upsampling of floating variables. x is [batch, length, channels] for the 1d
// functions, [batch, height, width, channels] for the 2d ones and [batch, depth, height, width, channels] for
// the 3d ones, or with NCHW has its channels second. Each list has an entry for each spatial axis, or one for
// all.
#pragma once

#include <vector>

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/ops/data_format.hpp"
#include "dodiff/ops/padding.hpp"

namespace dodiff {

/// How a convolution's window moves over x.
struct ConvAttrs {
  std::vector<int> strides = {1};
  std::vector<int> dilations = {1};
  Padding padding = Padding::Valid;
  std::vector<PadWidth> pads = {};  // explicit zeros around x; not with Padding::Same
  int groups = 1;                   // of channels, each with its own share of the filters
  DataFormat dataFormat = DataFormat::NHWC;
};

/// Cross-correlation, as in every network library. In both data formats the filter is
/// [window..., x's channels / groups, output channels].
SDVariable conv1d(const Companion& x, const Companion& filter, const ConvAttrs& attrs = {});
SDVariable conv2d(const Companion& x, const Companion& filter, const ConvAttrs& attrs = {});
SDVariable conv3d(const Companion& x, const Companion& filter, const ConvAttrs& attrs = {});

/// Those of the convolution that is transposed.
struct ConvTransposeAttrs {
  std::vector<int> strides = {1};
  std::vector<int> dilations = {1};
  Padding padding = Padding::Valid;  // with Same, each size of the result is x's times the stride
  std::vector<PadWidth> pads = {};   // cut from the result
  int groups = 1;
  DataFormat dataFormat = DataFormat::NHWC;
  /// More cells at the result's end, fewer than the stride. Not with Same.
  std::vector<int> outputPadding = {0};
};

/// The gradient of a convolution with respect to its input, whose filter it takes:
/// [window..., output channels / groups, x's channels].
SDVariable convTranspose1d(const Companion& x, const Companion& filter, const ConvTransposeAttrs& attrs = {});
SDVariable convTranspose2d(const Companion& x, const Companion& filter, const ConvTransposeAttrs& attrs = {});
SDVariable convTranspose3d(const Companion& x, const Companion& filter, const ConvTransposeAttrs& attrs = {});

/// How a pooling window moves over x.
struct PoolAttrs {
  std::vector<int> strides = {};  // by default the window
  std::vector<int> dilations = {1};
  Padding padding = Padding::Valid;
  std::vector<PadWidth> pads = {};  // each shorter than the window; not with Padding::Same
  DataFormat dataFormat = DataFormat::NHWC;
  bool countPadding = false;  // whether an average divides by the cells of padding too

  /// Adds a last window that runs over the end, if it starts within x. What it runs over counts in no
  /// average.
  bool ceilMode = false;
};

/// Padding never wins, NaN does, and the first of equal elements gets the gradient.
SDVariable maxPool1d(const Argument& x, int window, const PoolAttrs& attrs = {});
SDVariable maxPool2d(const Argument& x, const std::vector<int>& window, const PoolAttrs& attrs = {});
SDVariable maxPool3d(const Argument& x, const std::vector<int>& window, const PoolAttrs& attrs = {});

/// The mean of each window.
SDVariable avgPool1d(const Argument& x, int window, const PoolAttrs& attrs = {});
SDVariable avgPool2d(const Argument& x, const std::vector<int>& window, const PoolAttrs& attrs = {});
SDVariable avgPool3d(const Argument& x, const std::vector<int>& window, const PoolAttrs& attrs = {});

/// How imagePatches moves over x.
struct PatchAttrs {
  std::vector<int> strides = {1};
  std::vector<int> dilations = {1};
  Padding padding = Padding::Valid;
  std::vector<PadWidth> pads = {};  // explicit zeros around x; not with Padding::Same
  DataFormat dataFormat = DataFormat::NHWC;
};

/// The cells that a convolution would read for each window (im2col): [batch, windows..., cells, channels], or
/// with NCHW [batch, channels, cells, windows...]. For any type, and any number of spatial axes.
SDVariable imagePatches(const Argument& x, const std::vector<int>& window, const PatchAttrs& attrs = {});

/// Which axes are the spatial ones, for upsampling.
struct UpsampleAttrs {
  DataFormat dataFormat = DataFormat::NHWC;
};

/// Repeats each element so many times along each spatial axis. For any type.
SDVariable upsample1d(const Argument& x, int factor, const UpsampleAttrs& attrs = {});
SDVariable upsample2d(const Argument& x, const std::vector<int>& factors, const UpsampleAttrs& attrs = {});
SDVariable upsample3d(const Argument& x, const std::vector<int>& factors, const UpsampleAttrs& attrs = {});

}  // namespace dodiff
