// The ops that work on each group of elements along some axes: reducers, orders, running values and
// normalisers.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "plain/references.hpp"

namespace dodiff::test::plain {
namespace {

constexpr Real infinite = std::numeric_limits<Real>::infinity();

List reducedSizes(const List& sizes, const List& axes, bool keepDims) {
  List kept;
  for (std::int64_t axis = 0, rank = std::ssize(sizes); axis < rank; ++axis) {
    const bool isReduced = std::ranges::count(axes, axis) + std::ranges::count(axes, axis - rank) != 0;
    if (!isReduced || keepDims) kept.push_back(isReduced ? 1 : sizes[axis]);
  }
  return kept;
}

/// The offsets of the elements that differ only along these axes. For sizes {2, 3} and axis 0, the groups are
/// {0, 3}, {1, 4} and {2, 5}.
std::vector<List> groupsOf(const List& sizes, const List& axes) {
  const List kept = reducedSizes(sizes, axes, true);
  std::vector<List> groups(countOf(kept));
  List group(sizes.size());
  forEachIndex(sizes, [&](const List& index, std::int64_t offset) {
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) group[axis] = index[axis] % kept[axis];
    groups[offsetOf(group, kept)].push_back(offset);
  });
  return groups;
}

/// An element for each group, which is `reduce(x, group)`.
template <class Reduce>
Tensors reduced(const Call& call, const Reduce& reduce) {
  const Tensor& x = call.inputs[0];
  const List axes = call.attributes.contains("axes") ? call.list("axes") : List{call.integer("axis")};
  Tensor y(reducedSizes(x.sizes, axes, call.flag("keepDims")));
  for (std::int64_t i = 0; const List& group : groupsOf(x.sizes, axes)) y[i++] = reduce(x, group);
  return {y};
}

/// The place in the group of the first NaN, or else of the first largest of `sign` times x.
std::int64_t placeOfExtreme(const Tensor& x, const List& group, int sign) {
  std::int64_t best = 0;
  for (std::int64_t i = 0; i < std::ssize(group); ++i) {
    if (std::isnan(x[group[i]].real())) return i;
    if (sign * x[group[i]].real() > sign * x[group[best]].real()) best = i;
  }
  return best;
}

/// The lowest and the highest value.
std::pair<Real, Real> limitsOf(DataType type) {
  if (type == DataType::Bool) return {0, 1};
  if (type == DataType::Int8) return {INT8_MIN, INT8_MAX};
  if (type == DataType::UInt8) return {0, UINT8_MAX};
  if (type == DataType::Int32) return {INT32_MIN, INT32_MAX};
  if (type == DataType::Int64) return {INT64_MIN, INT64_MAX};
  return {-infinite, infinite};
}

template <int Sign>
Tensors extreme(const Call& call) {
  const auto limits = limitsOf(call.type);
  return reduced(call, [&](const Tensor& x, const List& group) {
    if (group.empty()) return Element{Sign > 0 ? limits.first : limits.second};
    return x[group[placeOfExtreme(x, group, Sign)]];
  });
}

template <int Sign>
Tensors argExtreme(const Call& call) {
  return reduced(call,
                 [](const Tensor& x, const List& group) { return Element{placeOfExtreme(x, group, Sign)}; });
}

/// Integers wrap. In other types, each factor adds one rounding.
Element times(const Element& product, const Element& factor, DataType type) {
  if (type < DataType::Float32)
    return {static_cast<std::int64_t>(static_cast<std::uint64_t>(product.whole()) * factor.whole())};
  // A complex product would make NaN of a real infinity.
  const Number value =
      type < DataType::Complex64 ? product.real() * factor.real() : product.value * factor.value;
  return {value, product.scale * std::abs(factor.value) + std::abs(value)};
}

Tensors product(const Call& call) {
  return reduced(call, [&](const Tensor& x, const List& group) {
    Element total{1};
    for (const std::int64_t i : group) total = times(total, x[i], call.type);
    return total;
  });
}

template <int Power>
Tensors norm(const Call& call) {
  return reduced(call, [](const Tensor& x, const List& group) {
    Real total = 0;
    for (const std::int64_t i : group)
      total += Power == 1 ? std::abs(x[i].real()) : x[i].real() * x[i].real();
    return rounded(Power == 1 ? total : std::sqrt(total));
  });
}

/// A multimap keeps equal keys in the order that they came. NaN is the largest.
Tensors argsort(const Call& call) {
  const Tensor& x = call.inputs[0];
  const std::int64_t axis = call.axisOf(x);
  const int sign = call.flag("descending") ? -1 : 1;
  List sizes = x.sizes;
  if (call.attributes.contains("count")) sizes[axis] = call.integer("count");
  Tensor places(sizes);
  const std::vector<List> results = groupsOf(sizes, {axis});
  for (std::size_t line = 0; const List& group : groupsOf(x.sizes, {axis})) {
    std::multimap<std::pair<int, Real>, std::int64_t> order;
    for (std::int64_t i = 0; i < std::ssize(group); ++i) {
      const Real value = x[group[i]].real();
      order.emplace(std::isnan(value) ? std::pair(sign, Real{0}) : std::pair(0, sign * value), i);
    }
    for (auto next = order.begin(); const std::int64_t i : results[line++])
      places[i].value = (next++)->second;
  }
  return {places};
}

/// How many elements come before each value.
Tensors searchSorted(const Call& call) {
  const Tensor& sorted = call.inputs[0];
  const Tensor& values = call.inputs[1];
  const auto keyOf = [](const Element& x) {
    return std::isnan(x.real()) ? std::pair(1, Real{0}) : std::pair(0, x.real());
  };
  const std::int64_t length = sorted.sizes.back();
  Tensor places(values.sizes);
  for (std::int64_t i = 0; i < values.count(); ++i) {
    const std::int64_t first = sorted.rank() == 1 ? 0 : i / values.sizes.back() * length;
    for (std::int64_t j = first; j < first + length; ++j) {
      if (call.flag("right") ? keyOf(sorted[j]) <= keyOf(values[i]) : keyOf(sorted[j]) < keyOf(values[i]))
        places[i].value += 1;
    }
  }
  return {places};
}

/// Each element is `next(the one before it, its own offset)`.
template <class Next>
Tensors running(const Call& call, const Element& start, const Next& next) {
  Tensor y(call.inputs[0].sizes);
  for (List& line : groupsOf(y.sizes, {call.integer("axis")})) {
    if (call.flag("reverse")) std::ranges::reverse(line);
    Element state = start;
    for (const std::int64_t i : line) y[i] = state = next(state, i);
  }
  return {y};
}

Tensors cumsum(const Call& call) {
  return running(call, {0}, [&](Element total, std::int64_t i) {
    total.add(call.inputs[0][i].value);
    return total;
  });
}

Tensors cumprod(const Call& call) {
  return running(call, {1}, [&](const Element& total, std::int64_t i) {
    return times(total, call.inputs[0][i], call.type);
  });
}

/// y[i] = a[i] y[i - 1] + b[i], where 0 times anything is 0.
Tensors linearRecurrence(const Call& call) {
  return running(call, {0}, [&](const Element& before, std::int64_t i) {
    const Element& a = call.inputs[0][i];
    Element y = before.value == Number(0) || a.value == Number(0) ? Element() : times(before, a, call.type);
    y.add(call.inputs[1][i].value);
    return y;
  });
}

/// A rounding of x - max is a relative error in its exponential. A row of only -inf has probability 0.
template <bool Logarithm>
Tensors softmax(const Call& call) {
  const Tensor& x = call.inputs[0];
  Tensor y(x.sizes);
  for (const List& row : groupsOf(x.sizes, {-1})) {
    Real largest = -infinite;
    for (const std::int64_t i : row) largest = std::max(largest, x[i].real());
    const auto shifted = [&](std::int64_t i) {
      return x[i].real() == -infinite ? -infinite : x[i].real() - largest;
    };
    Real total = 0;
    for (const std::int64_t i : row) total += std::exp(shifted(i));
    const Real logTotal = total == 0 ? 0 : std::log(total);
    for (const std::int64_t i : row) {
      const Real logarithm = shifted(i) - logTotal;
      const Real value = Logarithm ? logarithm : std::exp(logarithm);
      y[i] = {value, (Logarithm ? 1 : value) * (1 - logarithm)};
    }
  }
  return {y};
}

/// The scale of y leaves out the mean, since the op promises to lose nothing to a large one.
Tensors standardize(const Call& call) {
  const Tensor& x = call.inputs[0];
  const List axes = call.list("axes");
  Tensor y(x.sizes);
  Tensor inverseSpreads(reducedSizes(x.sizes, axes, true));
  Tensor means = inverseSpreads;
  Tensor variances = inverseSpreads;
  for (std::int64_t g = 0; const List& group : groupsOf(x.sizes, axes)) {
    const Real count = group.size();
    Element total;
    for (const std::int64_t i : group) total.add(x[i].value);
    if (call.flag("centred")) means[g] = {total.real() / count, total.scale / count};
    const Real mean = means[g].real();
    Real squares = 0;
    for (const std::int64_t i : group) squares += (x[i].real() - mean) * (x[i].real() - mean);
    const Real variance = squares / count;
    const Real inverseSpread = 1 / std::sqrt(variance + call.inputs[1][0].real());
    for (const std::int64_t i : group) {
      const Real centred = x[i].real() - mean;
      y[i] = {centred * inverseSpread, (std::abs(centred) + std::sqrt(variance)) * inverseSpread};
    }
    variances[g] = rounded(variance);
    inverseSpreads[g++] = rounded(inverseSpread);
  }
  return {y, inverseSpreads, means, variances};
}

}  // namespace

References reductionReferences() {
  return {
      {"argmax", {argExtreme<1>}},
      {"argmin", {argExtreme<-1>}},
      {"argsort", {argsort}},
      {"cumprod", {cumprod}},
      {"cumsum", {cumsum}},
      {"linear_recurrence", {linearRecurrence}},
      {"log_softmax", {softmax<true>}},
      {"reduce_max", {extreme<1>}},
      {"reduce_min", {extreme<-1>}},
      {"search_sorted", {searchSorted}},
      {"reduce_norm1", {norm<1>}},
      {"reduce_norm2", {norm<2>}},
      {"reduce_prod", {product}},
      {"softmax", {softmax<false>}},
      {"standardize", {standardize}},
  };
}

}  // namespace dodiff::test::plain
