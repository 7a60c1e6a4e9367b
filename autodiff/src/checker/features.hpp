// What the samples of a tableau show of a function, other than a slope.
#pragma once

#include "checker/extrapolation.hpp"

namespace dodiff::detail {

/// The change at the shortest step that makes any.
double firstChange(const Tableau& tableau);

double steepestSecant(std::span<const Rung> rungs);

/// The height of the function's stairs, or 0. From one step to the next the samples turn rough, and then
/// either stay about as rough, unlike those beyond a kink, or are no rougher than `surelyRounding`.
double stairsOf(const Tableau& tableau, double surelyRounding);

/// Whether the origin stands above or below both of its sides, by as much at the shortest step as at the
/// next.
bool isOnSpike(const Tableau& tableau);

/// Whether the two shortest steps show the same bend, so that a kink is far nearer than any step could be.
bool isOnKink(const Tableau& tableau);

/// Whether some estimate up to the `last` shows a kink or a cusp.
bool showsKink(const Tableau& tableau, std::size_t last);

/// Whether the shortest steps show a jump or an infinite slope. `size` is that of the function's values.
bool isOnJump(const Tableau& tableau, double size);

}  // namespace dodiff::detail
