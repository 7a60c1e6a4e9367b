// Moves of elements that the catalogue's ops make only for known sizes or for other layouts.
#pragma once

#include "dodiff/dodiff.hpp"

#include "ops/symbolic/moves.hpp"

namespace dodiff::detail::interchange {

using namespace symbolic;

/// Each entry along an axis so many times in a row.
SDVariable repeated(In x, int axis, const Size& times);

SDVariable tiled(SDVariable x, const Sizes& repeats);
/// x without these axes; by default, without all of size 1.
SDVariable withoutAxes(SDVariable x, const std::optional<std::vector<int>>& axes);

SDVariables splitInto(In x, const Sizes& sizes, int axis);
/// start, start + step and so on, for a number of steps that is rounded up.
SDVariable progression(In start, In step, const Size& steps);

}  // namespace dodiff::detail::interchange
