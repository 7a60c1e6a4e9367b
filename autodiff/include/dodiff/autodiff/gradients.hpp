// Derivatives are variables of the same graph, so they can be differentiated again.
//
// x may be any floating or complex variable, an op's output included. If y does not depend on it, the
// result is zeros. A complex gradient is that of a real loss: dL/dre + i dL/dim.
#pragma once

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// The gradient of y, summed if it is not a scalar, with respect to x.
SDVariable grad(const Argument& y, const SDVariable& x);

/// The same for each of xs, in one sweep.
SDVariables gradients(const Argument& y, const SDVariables& xs);

/// The gradient of sum(y * cotangent), with the cotangent held fixed. It has y's type and shape.
SDVariable vjp(const Argument& y, const SDVariable& x, const SDVariable& cotangent);

}  // namespace dodiff
