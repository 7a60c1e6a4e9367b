// Derivatives are variables of the same graph, so they can be differentiated again.
//
// x may be any floating or complex variable, an op's output included. If y does not depend on it, the
// result is zeros. A complex gradient is that of a real loss: dL/dre + i dL/dim.
#pragma once

#include <concepts>
#include <functional>
#include <string>

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// The gradient of y, summed if it is not a scalar, with respect to x.
SDVariable grad(const Argument& y, const SDVariable& x);

/// The same for each of xs, in one sweep.
SDVariables gradients(const Argument& y, const SDVariables& xs);

/// The gradient of sum(y * cotangent), with the cotangent held fixed. It has y's type and shape.
SDVariable vjp(const Argument& y, const SDVariable& x, const SDVariable& cotangent);
SDVariables vjp(const Argument& y, const SDVariables& xs, const SDVariable& cotangent);

/// The derivative of y along `tangent`, which has x's type and shape. Throws, naming the op, on a rule that
/// is not linear in its gradient; if only the values show that, when it is evaluated.
SDVariable jvp(const Argument& y, const SDVariable& x, const SDVariable& tangent);

/// The same when each of xs moves along its own tangent: the sum of their products, in one sweep.
SDVariable jvp(const Argument& y, const SDVariables& xs, const SDVariables& tangents);

/// The Hessian times a vector of x's shape, at the cost of a few gradients.
SDVariable hvp(const Argument& y, const SDVariable& x, const SDVariable& vector);

/// `value`, with a gradient rule of your own, in place of those of the ops that computed it from `inputs`.
/// The rule is called once, now, on a symbolic gradient, and kept as graph, so it can be differentiated. It
/// returns a gradient, or an empty handle, for each input. Asking for a gradient through anything else that
/// the value reads is an error.
SDVariable customGradient(const std::string& opName, const Argument& value, const SDVariables& inputs,
                          const std::function<SDVariables(SDVariable gradient)>& rule);

/// The same for a `rule(gradient, result)`. Higher derivatives go through that result by this rule again.
SDVariable customGradient(const std::string& opName, const Argument& value, const SDVariables& inputs,
                          const std::function<SDVariables(SDVariable gradient, SDVariable result)>& rule);

}  // namespace dodiff
