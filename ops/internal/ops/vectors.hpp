// Vectors and identities in the sizes of other variables, which may be open.
#pragma once

#include "dodiff/autodiff/primitives.hpp"

namespace dodiff::detail {

/// x with its axes made one.
inline SDVariable flattened(const SDVariable& x) { return mergeAxes(x, 0, x.shape().rank()); }

/// Ones on the diagonal, in the type and the last two sizes of these matrices.
SDVariable identityLike(const SDVariable& matrices);

}  // namespace dodiff::detail
