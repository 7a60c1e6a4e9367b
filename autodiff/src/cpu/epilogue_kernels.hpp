// A matrix that is made in strips, with a tile program that finishes each.
#pragma once

#include "linalg/tiles/loop_writer.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {

/// The step's `elementCost`, if the strips suit its tile program.
std::optional<std::int64_t> costOfEpilogue(const EpilogueStep& step);

Kernel hostCallOf(const EpilogueStep& step, LoopWriter* writer);

}  // namespace dodiff::detail
