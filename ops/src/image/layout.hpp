#pragma once

#include <functional>

#include "nn/windows.hpp"
#include "ops/symbolic/images.hpp"

namespace dodiff::detail::symbolic {

/// Throws unless x has a batch, channels and at least one spatial axis.
inline int spatialRankOf(In x) {
  Input(x).requireRankAtLeast(3);
  return rankOf(x) - 2;
}

/// Applies `function`, which takes and returns images with their channels last, to an x of either format.
inline SDVariable withChannelsLast(In x, DataFormat format, const std::function<SDVariable(In)>& function) {
  return moveAxis(function(moveAxis(x, channelAxisOf(Input(x), format), -1)), -1,
                  format == DataFormat::NHWC ? -1 : 1);
}

}  // namespace dodiff::detail::symbolic
