// When the vectors of eigh and svd have a derivative, and when they have none.
#pragma once

#include <vector>

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

/// Element (i, j) is half of values[j] - values[i], which cannot overflow. It is exactly 0 where the two are
/// one repeated value, as far as rounding lets anyone tell.
SDVariable halfGaps(const SDVariable& values);

/// Singular values, with exactly 0 for those that are lost in the rounding of the largest.
SDVariable withoutRounding(const SDVariable& values);

/// 0 for each value that is repeated, and 1 for the others.
SDVariable isSimple(const SDVariable& values);

/// A vector in each column.
struct VectorsAndGradient {
  SDVariable vectors, gradient;
};

/// `slope`, unless the loss depends on the phases of complex vectors, which is an error when it runs. The
/// same column of each side has the same phase.
SDVariable unlessPhaseMatters(const SDVariable& slope, const std::vector<VectorsAndGradient>& sides);

}  // namespace dodiff::detail
