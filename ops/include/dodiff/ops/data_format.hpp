#pragma once

namespace dodiff {

/// Where the channel axis is.
enum class DataFormat {
  NHWC,  // last
  NCHW,  // second
};

}  // namespace dodiff
