// Operators that cut arrays, join them and pad them.
#include "autodiff/attributes.hpp"
#include "autodiff/build.hpp"
#include "onnx/ops/families.hpp"
#include "onnx/sequences.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

/// By default the first so many.
Axes axesOr(const Integers& given, std::size_t count, In x) {
  const std::vector<int> axes = given.empty() ? axesBetween(0, static_cast<int>(count)) : toInts(given);
  if (axes.size() != count) fail("it has {} axes, but values for {}", axes.size(), count);
  return normalizeAxes(axes, rankOf(x));
}

Sizes sizesFrom(N n, const std::string& attribute, int index) {
  const Integers given = n.integers(attribute);
  return n.has(attribute) ? Sizes(given.begin(), given.end()) : n.sizes(index);
}

SDVariable slice(N n) {
  const Sizes begins = sizesFrom(n, "starts", 1);
  const Sizes ends = sizesFrom(n, "ends", 2);
  const Integers steps = n.hasInput(4) ? n.constantIntegers(4) : Integers(begins.size(), 1);
  if (ends.size() != begins.size() || steps.size() != begins.size())
    fail("each slice needs a start, an end and a step");
  const Axes axes = axesOr(n.integersFrom("axes", 3), begins.size(), n[0]);
  SDVariable x = n[0];
  for (int i = 0; i < axes.size(); ++i) {
    // Going backward, a start before the array is its first element, where Python's is none.
    const bool mayMiss = steps[i] < 0 && begins[i].number().value_or(0) < -1;
    x = sliced(x, axes[i], mayMiss ? most(begins[i], 0 - Size(x, axes[i])) : begins[i], ends[i], steps[i]);
  }
  return x;
}

SDVariables splitUp(N n) {
  const int axis = n.axis("axis", 0);
  if (n.has("split") || (n.hasInput(1) && n[1].shape().elementCount() != 0)) {
    const Sizes sizes = sizesFrom(n, "split", 1);
    if (std::ssize(sizes) != n.outputCount())
      fail("it has {} sizes for {} outputs", sizes.size(), n.outputCount());
    return splitInto(n[0], sizes, axis);
  }
  const int count = n.outputCount();
  if (n.integer("num_outputs", count) != count)
    fail("attribute \"num_outputs\" is {}, but it has {}", n.integer("num_outputs"), count);
  const Size length(n[0], axis);
  Sizes sizes(count, n.has("num_outputs") ? roundedUp(length / count) : length / count);
  if (n.has("num_outputs")) sizes.back() = length - sizes.front() * (count - 1);
  return splitInto(n[0], sizes, axis);
}

/// The sizes of the pieces are a list, or one size for all but the last.
SDVariable pieceOf(N n) {
  const int axis = n.axis("axis", 0);
  const bool isListed = n.hasInput(1) && rankOf(n[1]) != 0;
  const Sizes sizes = n.hasInput(1) ? n.sizes(1) : Sizes{1};
  const Size count = isListed ? Size(sizes.size()) : roundedUp(Size(n[0], axis) / sizes[0]);
  const std::int64_t given = n.constantInteger(2);
  const Size place = given < 0 ? count + given : Size(given);
  if (isBelow(place, 0).is(1) || isBelow(place, count).is(0)) fail("its sequence has no element {}", given);
  if (isListed) return splitInto(n[0], sizes, axis)[place.integer().value_or(0)];
  const SDVariable piece = sliced(n[0], axis, place * sizes[0], (place + 1) * sizes[0]);
  return n.hasInput(1) || n.flag("keepdims", true) ? piece : squeeze(piece, axis);
}

SDVariable withMargins(N n) {
  const std::string_view mode = n.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const std::map<std::string_view, Margin> margins = {{"constant", Margin::Constant},
                                                      {"reflect", Margin::Reflect},
                                                      {"edge", Margin::Edge},
                                                      {"wrap", Margin::Wrap}};
  SDVariable x = n[0];
  const SDVariable fill = n.hasInput(2) ? reshape(n.setting(2), {}) : scalarLike(x, n.number("value", 0));
  const Sizes widths = sizesFrom(n, "pads", 1);
  const std::size_t count = n.hasInput(3) ? n.constantIntegers(3).size() : rankOf(x);
  if (widths.size() != 2 * count) fail("it has {} pads for {} axes", widths.size(), count);
  const Axes axes = axesOr(n.integersFrom("axes", 3), count, x);
  for (int i = 0; i < axes.size(); ++i)
    x = padded(x, axes[i], widths[i], widths[count + i], margins.at(mode), fill);
  return x;
}

SDVariable centered(N n) {
  const Sizes sizes = n.sizes(1);
  const Axes axes = axesOr(n.integers("axes"), sizes.size(), n[0]);
  SDVariable x = n[0];
  for (int i = 0; i < axes.size(); ++i) {
    const Size growth = sizes[i] - Size(x, axes[i]);
    const Size before = Size::apply("trunc", {growth / 2});
    x = padded(x, axes[i], before, growth - before);
  }
  return x;
}

}  // namespace

Table onnxParts() {
  return {
      {"Concat", [](N n) { return concat(n.inputsFrom(0), n.axis("axis", 1)); }, "axis", "concat"},
      {"Split", splitUp, "axis split num_outputs", "split"},
      {pieceOfSplit, pieceOf, "axis keepdims"},
      {"Slice", slice, "starts ends axes", "strided_slice"},
      {"Pad", withMargins, "mode pads value"},
      {"CenterCropPad", centered, "axes"},
  };
}

}  // namespace dodiff::detail::interchange
