// Ops that move elements. Those that only relabel them, such as reshape, are among the primitives.
#pragma once

#include <cstdint>
#include <source_location>
#include <vector>

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/ops/padding.hpp"

namespace dodiff {

/// Axis i of the result is axis `order[i]` of x.
SDVariable permute(const Argument& x, const Axes& order);

/// Reverses the order of the axes.
SDVariable transpose(const Argument& x);

/// A slice of each of the first axes, or of one axis. (Named so as not to clash with std::slice.)
SDVariable stridedSlice(const Argument& x, const std::vector<Slice>& slices);
SDVariable stridedSlice(const Argument& x, int axis, const Slice& slice);

/// Reverses the order of the elements along these axes.
SDVariable reverse(const Argument& x, const Axes& axes);

/// Joins variables along an axis that they have, or along a new one. (Named so as not to clash with
/// std::stack.)
SDVariable concat(const SDVariables& parts, int axis = 0,
                  std::source_location location = std::source_location::current());
SDVariable stackAlong(const SDVariables& parts, int axis = 0,
                      std::source_location location = std::source_location::current());

/// Parts of these sizes along an axis, which they must fill. One size may be -1, for the rest.
SDVariables split(const Argument& x, const std::vector<std::int64_t>& sizes, int axis = 0);

/// The entries along an axis, whose size must be known, without that axis.
SDVariables unstack(const Argument& x, int axis = 0);

/// x repeated along each axis so many times.
SDVariable tile(const Argument& x, const std::vector<std::int64_t>& repeats);

/// What padding is filled with.
enum class PadMode {
  Constant,
  Reflect,  // about the edge's element; the padding must be shorter than the axis
  Edge,
};

/// What pad fills with. The value is for PadMode::Constant.
struct PadAttrs {
  PadMode mode = PadMode::Constant;
  Scalar value = 0;
};

/// With a width for each axis.
SDVariable pad(const Argument& x, const std::vector<PadWidth>& widths, const PadAttrs& attrs = {});

/// The sizes of x's axes, as Int64.
SDVariable shapeOf(const Argument& x);

/// The size of one axis as a scalar, even if it is open: `sum(x, 0) / sizeAt(x, 0, x.dataType())`.
SDVariable sizeAt(const Argument& x, int axis, DataType type = DataType::Int64);

/// The vector 0, 1, 2 and so on, as long as an axis of x.
SDVariable positionsAlong(const Argument& x, int axis, DataType type = DataType::Int64);

}  // namespace dodiff
