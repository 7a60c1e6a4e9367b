#include "onnx/ops/code_sums.hpp"

#include <algorithm>

#include "autodiff/rule_ops.hpp"
#include "onnx/ops/families.hpp"
#include "onnx/ops/sliding.hpp"
#include "ops/code_product.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

constexpr DataType wide = DataType::Int32;

/// The same numbers, by codes of the wanted type. The zero point is Int32, and empty if it is known to be 0.
struct Recoded {
  Recoded(In given, In zeroPoint, DataType wanted) : codes(given) {
    const auto isZero = [](int each) { return each == 0; };
    if (!zeroPoint.empty() && (zeroPoint.variableType() != VariableType::Constant ||
                               !std::ranges::all_of(zeroPoint.getArr().castTo(wide).toVector<int>(), isZero)))
      zero = cast(zeroPoint, wide);
    if (given.dataType() == wanted) return;
    const int shift = wanted == DataType::UInt8 ? 128 : -128;
    codes = cast(cast(given, wide) + shift, wanted);
    zero = zero.empty() ? valueOf(given.sameDiff(), shift, wide) : zero + shift;
  }

  SDVariable codes, zero = {};
};

/// [batch, windows..., taps and channels], with the zero point for padding.
SDVariable patchesOf(N n, In filter, In zeroPoint) {
  const std::vector<SlidingAxis> axes = slidingOf(n, filter);
  const auto rank = static_cast<int>(axes.size());
  SDVariable x = moveAxis(n[0], 1, rank + 1);
  for (int i = 0; i < rank; ++i) {
    const auto [before, after] =
        automaticPads(n, axes[i], Size(x, i + 1))
            .value_or(std::pair<Size, Size>(axes[i].pads.before, axes[i].pads.after));
    x = padded(x, i + 1, before, after, Margin::Constant,
               zeroPoint.empty() ? zeroPoint : reshape(zeroPoint, {}));
  }
  const Slid lists = listsOf(axes);
  return mergeAxes(imagePatches(x, lists.window, {lists.strides, lists.dilations}), -2, 2);
}

}  // namespace

SDVariable centered(In codes, In zeroPoint, DataType type) {
  return zeroPoint.empty() ? cast(codes, type) : cast(codes, type) - cast(zeroPoint, type);
}

/// (a - p)(b - q) is a b - p sum(b) - q sum(a - p).
SDVariable productOfCodes(In a, In aZero, In b, In bZero) {
  if (rankOf(a) < 2 || rankOf(b) != 2 || !types::byte.has(a.dataType()) || !types::byte.has(b.dataType()))
    return cast(matmul(centered(a, aZero, DataType::Float64), centered(b, bZero, DataType::Float64)), wide);
  const Recoded left(a, aZero, DataType::UInt8);
  const Recoded right(b, bZero, DataType::Int8);
  SDVariable sums = codeProduct(left.codes, right.codes);
  if (!left.zero.empty()) sums -= left.zero * sum(cast(right.codes, wide), 0);
  if (!right.zero.empty())
    sums -= right.zero * sum(centered(left.codes, left.zero, wide), -1, {.keepDims = true});
  return sums;
}

/// Few terms, as of a depthwise or a first layer, make an exact sum in Float32. Any other is a product of
/// patches, or with groups is exact in Float64.
SDVariable convolutionOfCodes(N n, In xZero, In filter, In filterZero) {
  const int rank = rankOf(filter);
  const std::int64_t terms = subShape(filter.shape(), std::min(1, rank), rank).elementCount();
  constexpr std::int64_t fewTerms = 32, mostInSingle = (1 << 24) / (255 * 255);
  if (n.axis("group", 1) == 1 && terms >= fewTerms && rank >= 3 && rankOf(n[0]) == rank) {
    const SDVariable byColumn = matrixTranspose(mergeAxes(moveAxis(filter, 1, rank - 1), 1, rank - 1));
    return moveAxis(productOfCodes(patchesOf(n, filter, xZero), xZero, byColumn, filterZero), rank - 1, 1);
  }
  const DataType type = terms >= 0 && terms <= mostInSingle ? DataType::Float32 : DataType::Float64;
  const SDVariable byFilter = filterZero.empty() ? filterZero : withTrailingAxes(filterZero, rank);
  return cast(convolved(n, centered(n[0], xZero, type), centered(filter, byFilter, type)), wide);
}

}  // namespace dodiff::detail::interchange
