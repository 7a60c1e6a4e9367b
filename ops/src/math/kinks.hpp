// What the rules of abs, hypot and the norms share.
#pragma once

#include "dodiff/autodiff/primitives.hpp"

namespace dodiff::detail {

/// chain(g, sign(x)), for a floating x.
SDVariable timesSign(const SDVariable& g, const SDVariable& x);

/// An op's result, for its own rule to divide by. It stays 0 when the sweep's trial for chance zeros moves
/// the result itself.
inline SDVariable ownResult(const SDVariable& y) { return identityOf(y); }

}  // namespace dodiff::detail
