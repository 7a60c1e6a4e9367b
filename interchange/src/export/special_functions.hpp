// Functions that ONNX lacks, in terms of those that it has. They keep their relative accuracy in the tails,
// and their values at zeros of either sign and at the infinities.
#pragma once

#include "rearranging.hpp"

namespace dodiff::detail::interchange {

SDVariable expMinusOne(In x);
SDVariable logOfOnePlus(In x);
SDVariable logarithmOf(In x, double base);
SDVariable cubeRoot(In x);
SDVariable length(In a, In b);
SDVariable angle(In y, In x);

/// sigmoid, which ONNX Runtime's own kernel rounds to 0 from about -17 down.
SDVariable logistic(In x);
SDVariable slopeOfSigmoid(In x);

SDVariable normalCdf(In x);
SDVariable complementOfErf(In x);

}  // namespace dodiff::detail::interchange
