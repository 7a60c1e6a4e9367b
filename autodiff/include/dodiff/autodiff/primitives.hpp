// The ops that gradient rules are made of. A `like` is used for its shape alone, which may be unknown
// until the graph is fed.
#pragma once

#include <cstdint>
#include <source_location>
#include <vector>

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// x's value, as a variable of its own. (Named so as not to clash with std::identity.)
SDVariable identityOf(const Argument& x);

/// x's value, through which no gradient flows.
SDVariable stopGradient(const Argument& x);

/// `value`, with the gradients of a `surrogate` of the same type and shape: `straightThrough(round(x), x)`.
SDVariable straightThrough(const Argument& value, const SDVariable& surrogate);

/// In the type and shape of `like`.
SDVariable zerosLike(const Argument& like);
SDVariable onesLike(const Argument& like);

/// x repeated to a shape, by NumPy's rules.
SDVariable broadcastTo(const Argument& x, const SDVariable& like);

/// x summed over the axes along which `like` would be repeated to fill it: the gradient of broadcastTo.
SDVariable sumTo(const Argument& x, const SDVariable& like);

/// One size may be -1, to be inferred.
SDVariable reshape(const Argument& x, const Shape& shape);
SDVariable reshapeLike(const Argument& x, const SDVariable& like);

/// x with a new axis of size 1, which is `axis` of the result.
SDVariable expandDims(const Argument& x, int axis);

/// x without `axis`, whose size must be 1.
SDVariable squeeze(const Argument& x, int axis);

/// x with one axis made several, whatever other sizes are open. One of `sizes` may be -1, to be inferred.
SDVariable splitAxis(const Argument& x, int axis, const std::vector<std::int64_t>& sizes);

/// x with `count` axes, from `first` on, made one. For a count of 1, that is x itself.
SDVariable mergeAxes(const Argument& x, int first, int count);

/// Floats become integers by truncation, and saturate, with NaN as 0. Integers wrap. A complex number
/// gives its real part. Anything but 0 is true.
SDVariable cast(const Argument& x, DataType type);

/// a * b, but 0 wherever either is 0, even if the other is NaN or infinite. A rule that multiplies its
/// gradient by a slope with this keeps a zero gradient zero, at every order.
SDVariable chain(const Operand& a, const Operand& b);

/// The complex conjugate. A real number is its own.
SDVariable conj(const Argument& x);

/// A Bool scalar that is true in a training plan, and false in any other and in `eval`.
SDVariable isTraining(SameDiff& sd, std::source_location location = std::source_location::current());

}  // namespace dodiff
