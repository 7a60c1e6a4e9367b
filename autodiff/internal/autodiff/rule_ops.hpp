// Primitives that only built-in rules and transforms use. Those that would change nothing return x itself.
#pragma once

#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/attributes.hpp"
#include "linalg/array/shape_rules.hpp"
#include "linalg/array/type_set.hpp"

namespace dodiff::detail {

/// broadcastTo and sumTo, with the smaller shape lying in the larger as `alignment` says.
SDVariable spread(const SDVariable& x, const SDVariable& like, const Alignment& alignment = {});
SDVariable collect(const SDVariable& x, const SDVariable& like, const Alignment& alignment = {});

/// a + b.
SDVariable accumulate(const SDVariable& a, const SDVariable& b);

/// chain(a, 1 / b), but with no reciprocal to overflow.
SDVariable chainOver(const SDVariable& a, const SDVariable& b);

/// The gradients of a dividend and its divisor.
SDVariables quotientRule(const SDVariable& gradient, const SDVariable& divisor, const SDVariable& quotient);

/// x, which must turn out to have exactly the shape of `like` once both are fed. `role` is for the error.
SDVariable requireShapeOf(const SDVariable& x, const SDVariable& like, const std::string& role);

/// The product of x's sizes on these axes, as a scalar: in x's type if that has gradients, and else Int64.
SDVariable termCount(const SDVariable& x, const Axes& axes);

/// cast, but with no node for an x that has the type already.
SDVariable inType(const SDVariable& x, DataType type);

/// conj, but with no node for a real x.
inline SDVariable conjIfComplex(const SDVariable& x) {
  return types::complex.has(x.dataType()) ? conj(x) : x;
}

/// The sizes that a split_axis makes. A file of version 1 has only the first of two, as "parts".
inline Shape splitSizesOf(const Attributes& attributes) {
  if (attributes.contains("sizes")) return attribute<Shape>(attributes, "sizes");
  return {attribute<std::int64_t>(attributes, "parts"), unknownSize};
}

/// permute.
SDVariable permuted(const SDVariable& x, const Axes& order);

/// x with `count` axes, from `first` on, moved so that they begin at axis `to`.
SDVariable movedAxes(const SDVariable& x, int first, int count, int to);

/// x's rows in blocks, with zeros to fill the last: [n, ...] becomes [blocks, size, ...]. The size is that of
/// the second axis of `like`, or n if that is less.
SDVariable inBlocks(const SDVariable& x, const SDVariable& like);

/// The way back, to as many rows as `like` has.
SDVariable outOfBlocks(const SDVariable& x, const SDVariable& like);

/// A variable to serve as a `like`, whose sizes are those of some axes of each of some others.
struct AxesOf {
  SDVariable variable;
  Axes axes;
};
SDVariable likeAxes(const std::vector<AxesOf>& parts);

}  // namespace dodiff::detail
