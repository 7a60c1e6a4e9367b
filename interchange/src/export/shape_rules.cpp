// The rules of ops that relabel or repeat elements, and of those that stand for sizes.
#include <algorithm>
#include <cmath>

#include "export/rules.hpp"
#include "ops/shape_ops.hpp"

namespace dodiff::detail::interchange {
namespace {

/// For each axis of `small`, the axis of `large` that it lies on, or -1.
std::vector<int> placesOf(R r, In small, In large) {
  const auto places = align(small.shape(), large.shape(),
                            r.has("dimension") ? Alignment(r.get<Axes>("dimension")) : std::nullopt);
  if (!places) fail("{} does not broadcast to {}", small.shape(), large.shape());
  return *places;
}

/// The axis, if the op's "dimension" is one. The small operand is then a vector, whatever axes of size 1 it
/// has.
std::optional<int> onlyAxisOf(R r) {
  return r.has("dimension") && r.get<Axes>("dimension").size() == 1
             ? std::optional(r.get<Axes>("dimension")[0])
             : std::nullopt;
}

/// Without the -1s, the order that sorts them.
std::vector<int> orderOf(std::vector<int> places) {
  std::erase(places, -1);
  std::vector<int> order = axesBetween(0, static_cast<int>(places.size()));
  std::ranges::sort(order, {}, [&](int axis) { return places[axis]; });
  return order;
}

SDVariable summedTo(R r) {
  if (const auto axis = onlyAxisOf(r))
    return reshapeLike(sum(r[0], otherAxes(normalizeAxis(*axis, rankOf(r[0])), rankOf(r[0]))), r[1]);
  const std::vector<int> places = placesOf(r, r[1], r[0]);
  Sizes halves;  // for each axis, the sizes that are summed and kept
  for (int axis = 0; axis < rankOf(r[0]); ++axis) {
    const auto on = std::ranges::find(places, axis);
    const Size kept = on == places.end() ? 1 : Size(r[1], static_cast<int>(on - places.begin()));
    halves.insert(halves.end(), {choose(equals(kept, 1), Size(r[0], axis), 1), kept});
  }
  Sizes sizes;
  std::vector<int> summed;
  std::vector<int> keptAxes;
  for (int i = 0; i < std::ssize(halves); ++i) {
    if (halves[i].is(1)) continue;
    if (i % 2 == 0) summed.push_back(static_cast<int>(sizes.size()));
    if (i % 2 == 1) keptAxes.push_back(static_cast<int>(std::ranges::find(places, i / 2) - places.begin()));
    sizes.push_back(halves[i]);
  }
  const bool isSplit =
      std::ssize(sizes) != rankOf(r[0]) || !std::ranges::equal(sizes, sizesOf(r[0]), &Size::isSame);
  return reshapeLike(permute(sum(isSplit ? reshapeTo(r[0], sizes) : r[0], summed), orderOf(keptAxes)), r[1]);
}

/// ONNX Runtime drops allowzero when it joins two reshapes, so an array that is known to be empty is written
/// out.
SDVariable reshapedTo(R r, In sizes) {
  const SDVariable result = r.result();
  if (isKnown(result.shape()) && result.shape().elementCount() == 0)
    return r.sameDiff().constant(NDArray::zeros(result.shape(), result.dataType()));
  return r.as("Reshape", {r[0], sizes}, {{"allowzero", std::int64_t{1}}});
}

SDVariable reshapedLike(R r, In like) { return reshapedTo(r, shapeVector(like)); }

SDVariable withSizes(R r, const Sizes& sizes) { return reshapedLike(r, likeSizes(r.sameDiff(), sizes)); }

SDVariable merged(R r) {
  const int begin = r.get<int>("begin");
  const int end = r.get<int>("end");
  return withSizes(
      r, joined(joined(sizesOf(r[0], 0, begin), {productOf(sizesOf(r[0], begin, end))}), sizesOf(r[0], end)));
}

SDVariable splitUp(R r) {
  const int axis = normalizeAxis(r.get<int>("axis"), rankOf(r[0]));
  const Shape given = splitSizesOf(r.op().attributes());
  Size others = 1;
  for (const std::int64_t size : given) others = others * std::abs(size);
  Sizes parts;
  for (const std::int64_t size : given)
    parts.push_back(size == unknownSize ? Size(r[0], axis) / others : size);
  return withSizes(r, joined(joined(sizesOf(r[0], 0, axis), parts), sizesOf(r[0], axis + 1)));
}

SDVariable operate(std::string_view name, const SDVariables& x) {
  const DataType type = x[0].dataType();
  if (name == "+") return x[0] + x[1];
  if (name == "-") return x[0] - x[1];
  if (name == "*") return x[0] * x[1];
  if (name == "/") return x[0] / x[1];
  if (name == "min") return minimum(x[0], x[1]);
  if (name == "max") return maximum(x[0], x[1]);
  if (name == "==") return cast(x[0] == x[1], type);
  if (name == "<") return cast(x[0] < x[1], type);
  if (name == "where") return where(x[0] == 0, x[2], x[1]);
  if (name == "floor") return floor(x[0]);
  if (name == "sqrt") return sqrt(x[0]);
  return cast(cast(x[0], name == "trunc" ? DataType::Int64 : DataType::Float32), type);
}

bool isWhole(const SizeFormula::value_type& term) {
  if (const auto* number = std::get_if<double>(&term))
    return *number == std::floor(*number) && std::abs(*number) < 0x1p31;
  const auto* operation = std::get_if<const SizeOperation*>(&term);
  return operation == nullptr || listed((*operation)->name, "+ - * min max == < where");
}

SDVariable computed(R r) {
  const SizeFormula formula = parseSizeFormula(r.get<std::string>("formula"));
  const DataType type = std::ranges::all_of(formula, isWhole) ? DataType::Int64 : DataType::Float64;
  SDVariables stack;
  for (const auto& term : formula) {
    if (const auto* number = std::get_if<double>(&term)) {
      stack.push_back(r.sameDiff().constant(NDArray::of({1}, {*number}).castTo(type)));
    } else if (const auto* of = std::get_if<ArgumentSize>(&term)) {
      stack.push_back(
          as(gather(shapeVector(r[static_cast<int>(of->argument)]), r.integers({of->axis})), type));
    } else {
      const SizeOperation& operation = *std::get<const SizeOperation*>(term);
      const SDVariables operands(stack.end() - static_cast<std::ptrdiff_t>(operation.arity), stack.end());
      stack.resize(stack.size() - operation.arity);
      stack.push_back(operate(operation.name, operands));
    }
  }
  const SDVariable sizes = stack.empty() ? r.integers({}) : as(concat(stack), DataType::Int64);
  return r.as("ConstantOfShape", {sizes}, {{"value", NDArray::zeros({1}, DataType::Bool)}});
}

Sizes sizesAlong(In x, const Axes& axes) {
  Sizes sizes;
  for (const int axis : axes) sizes.emplace_back(x, axis);
  return sizes;
}

SDVariable counting(R r) {
  SameDiff& sd = r.sameDiff();
  const Sizes sizes = sizesAlong(r[0], r.get<Axes>("axes"));
  Size count = sizes.at(0);
  for (std::size_t i = 1; i < sizes.size(); ++i) count = least(count, sizes[i]);
  return r.as("Range", {valueOf(sd, 0), valueOf(sd, count), valueOf(sd, 1)});
}

SDVariable picked(R r) {
  Sizes sizes;
  for (const int axis : r.get<Axes>("axes")) sizes.emplace_back(r[static_cast<int>(sizes.size())], axis);
  return likeSizes(r.sameDiff(), sizes);
}

SDVariable resized(R r) {
  Sizes sizes = sizesOf(r[0]);
  sizes[normalizeAxis(r.get<int>("axis"), rankOf(r[0]))] = r.get<std::int64_t>("size");
  return likeSizes(r.sameDiff(), sizes);
}

SDVariable blocked(R r) {
  const Size size = least(Size(r[1], 1), most(Size(r[0], 0), 1));
  const Size blocks = roundedUp(Size(r[0], 0) / size);
  const Sizes row = sizesOf(r[0], 1);
  const SDVariable zeros =
      broadcastToSizes(scalarLike(r[0], 0), joined({blocks * size - Size(r[0], 0)}, row));
  return reshapeLike(concat({r[0], zeros}), likeSizes(r.sameDiff(), joined({blocks, size}, row)));
}

SDVariable unblocked(R r) { return gather(mergeAxes(r[0], 0, 2), countTo(r.sameDiff(), Size(r[1], 0))); }

SDVariable basis(R r) {
  const Sizes sizes = sizesOf(r[0]);
  const SDVariable rows = countTo(r.sameDiff(), productOf(sizes), 0, rankOf(r[0]) + 1);
  return cast(rows == placesIn(r.sameDiff(), sizes), r[0].dataType());
}

}  // namespace

SDVariable alignedWith(R r, In small, In large) {
  if (const auto axis = onlyAxisOf(r))
    return alongAxis(mergeAxes(small, 0, rankOf(small)), *axis, rankOf(large));
  const std::vector<int> places = placesOf(r, small, large);
  if (places == axesBetween(rankOf(large) - rankOf(small), rankOf(large))) return small;
  SDVariable x = small;
  for (int axis = rankOf(small) - 1; axis >= 0; --axis) {
    if (places[axis] == -1) x = squeeze(x, axis);
  }
  x = permute(x, orderOf(places));
  for (int axis = 0; axis < rankOf(large); ++axis) {
    if (std::ranges::count(places, axis) == 0) x = expandDims(x, axis);
  }
  return x;
}

Rules shapeRules() {
  return {
      {"reshape", [](R r) { return reshapedTo(r, r.integers(r.get<Integers>("shape"))); }},
      {"reshape_like", [](R r) { return reshapedLike(r, r[1]); }},
      {"merge_axes", merged},
      {"split_axis", splitUp},
      {"expand_dims", [](R r) { return r.as("Unsqueeze", {r[0], r.integers({r.get<int>("axis")})}); }},
      {"squeeze", [](R r) { return r.as("Squeeze", {r[0], r.integers({r.get<int>("axis")})}); }},
      {"permute",
       [](R r) {
         const Axes order = normalizeAxes(r.get<Axes>("order"), rankOf(r[0]));
         return r.as("Transpose", {r[0]}, {{"perm", Integers(order.begin(), order.end())}});
       }},
      {"broadcast_to", [](R r) { return r.as("Expand", {alignedWith(r, r[0], r[1]), shapeVector(r[1])}); }},
      {"sum_to", summedTo},
      {"shape_of", [](R r) { return shapeVector(r[0]); }},
      {"computed_sizes", computed},
      {"picked_sizes", picked},
      {"resized", resized},
      {"joined_shape", [](R r) { return likeSizes(r.sameDiff(), joined(sizesOf(r[0]), sizesOf(r[1]))); }},
      {"term_count",
       [](R r) {
         return valueOf(r.sameDiff(), productOf(sizesAlong(r[0], r.get<Axes>("axes"))),
                        r.result().dataType());
       }},
      {"iota", counting},
      {"basis", basis},
      {"in_blocks", blocked},
      {"out_of_blocks", unblocked},
  };
}

}  // namespace dodiff::detail::interchange
