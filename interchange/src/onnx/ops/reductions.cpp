#include "autodiff/attributes.hpp"
#include "onnx/ops/families.hpp"
#include "rearranging.hpp"
#include "whole_numbers.hpp"

namespace dodiff::detail::interchange {
namespace {

using Reduce = SDVariable (*)(const Argument&, const Axes&, const ReduceAttrs&);

enum class Integer { Native, ThroughFloats };

Mapping reduction(std::string_view name, Reduce reduce, std::string_view opNames,
                  Integer integer = Integer::Native) {
  const auto build = [=](N n) {
    const SDVariable x = n[0];
    std::vector<int> axes = toInts(n.integersFrom("axes", 1));
    if (axes.empty() && !n.flag("noop_with_empty_axes")) axes = axesBetween(0, rankOf(x));
    const bool widens = integer == Integer::ThroughFloats && types::integer.has(x.dataType());
    return as(reduce(widens ? cast(x, DataType::Float64) : x, axes, {n.flag("keepdims", true)}),
              x.dataType());
  };
  return {name, build, "axes keepdims noop_with_empty_axes", opNames};
}

SDVariable sumOfSquares(const Argument& x, const Axes& axes, const ReduceAttrs& attrs) {
  return sum(square(x), axes, attrs);
}
SDVariable sumOfSizes(const Argument& x, const Axes& axes, const ReduceAttrs& attrs) {
  return types::integer.has(x.dataType()) ? sum(abs(x), axes, attrs) : norm1(x, axes, attrs);
}
SDVariable logOfSum(const Argument& x, const Axes& axes, const ReduceAttrs& attrs) {
  return log(sum(x, axes, attrs));
}

Mapping extreme(std::string_view name, SDVariable (*find)(const Argument&, int, const ReduceAttrs&),
                std::string_view opNames) {
  const auto build = [find](N n) {
    const int axis = n.axis("axis", 0);
    const ReduceAttrs attrs{n.flag("keepdims", true)};
    if (!n.flag("select_last_index")) return find(n[0], axis, attrs);
    return valueOf(n.sameDiff(), Size(n[0], axis)) - 1 - find(reverse(n[0], axis), axis, attrs);
  };
  return {name, build, "axis keepdims select_last_index", opNames};
}

Mapping cumulative(std::string_view name, SDVariable (*run)(const Argument&, int, const CumulativeAttrs&),
                   std::string_view opNames) {
  const auto build = [run](N n) {
    return run(n[0], toInt(n.constantInteger(1)), {n.flag("exclusive"), n.flag("reverse")});
  };
  return {name, build, "exclusive reverse", opNames};
}

/// They come sorted, whether or not that is asked for.
SDVariables top(N n) {
  const SDVariable x = n[0];
  const int axis = n.axis("axis", -1);
  const Size count = n.has("k") ? Size(n.integer("k")) : n.size(1);
  const bool largest = n.flag("largest", true);
  if (const auto k = count.integer(); k && largest) {
    const TopK found = topK(x, *k, axis);
    return {found.values, found.indices};
  }
  const SDVariable indices =
      gather(argsort(x, axis, {.descending = largest}), countTo(n.sameDiff(), count), axis);
  return {gatherElements(x, indices, axis), indices};
}

}  // namespace

Table onnxReductions() {
  return {
      reduction("ReduceSum", sum, "reduce_sum"),
      reduction("ReduceProd", prod, "reduce_prod"),
      reduction("ReduceMax", max, "reduce_max"),
      reduction("ReduceMin", min, "reduce_min"),
      reduction("ReduceSumSquare", sumOfSquares, ""),
      reduction("ReduceMean", meanOfAny, "reduce_mean"),
      reduction("ReduceL1", sumOfSizes, "reduce_norm1"),
      reduction("ReduceL2", norm2, "reduce_norm2", Integer::ThroughFloats),
      reduction("ReduceLogSum", logOfSum, "", Integer::ThroughFloats),
      reduction("ReduceLogSumExp", logSumExp, "", Integer::ThroughFloats),
      extreme("ArgMax", argmax, "argmax"),
      extreme("ArgMin", argmin, "argmin"),
      cumulative("CumSum", cumsum, "cumsum"),
      cumulative("CumProd", cumprod, "cumprod"),
      {"TopK", top, "axis k largest sorted", "argsort"},
  };
}

}  // namespace dodiff::detail::interchange
