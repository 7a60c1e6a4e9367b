// Along which axes each built-in op mixes elements.

#include "parts/op_reach.hpp"

#include <algorithm>

#include "autodiff/attributes.hpp"
#include "autodiff/elementwise.hpp"

namespace dodiff::detail::parts {
namespace {

/// Each name has a space on either side.
bool isAmong(const Node& node, std::string_view names) {
  return names.find(fmt::format(" {} ", node.op->opName())) != std::string_view::npos;
}

// A product or a system that worked along the examples would have lost their axis, or would have it twice.
constexpr std::string_view alongNoAxis =
    " biasadd broadcast_to cast code_product dropout identity matmul nudge permute premise random_normal"
    " random_uniform require require_shape require_zero solve stop_gradient straight_through sum_to"
    " triangular_solve ";
constexpr std::string_view views = " expand_dims merge_axes reshape reshape_like split_axis squeeze ";
constexpr std::string_view ofShapes = " computed_sizes joined_shape picked_sizes resized ";
constexpr std::string_view alongTheirAxes =
    " argmax argmin argsort concat cumprod cumsum gather iota linear_recurrence reduce_max reduce_mean "
    "reduce_min"
    " reduce_norm1 reduce_norm2 reduce_prod reduce_sum scatter_add scatter_max scatter_min scatter_update "
    "split"
    " standardize term_count ";
constexpr std::string_view onMatrices =
    " adjugate attention attention_gradient cholesky complete_qr det eigh log_abs_det logdet lu qr svd ";
constexpr std::string_view onImages =
    " avg_pool avg_pool_gradient conv2d conv2d_input_gradient conv2d_transpose max_pool max_pool_gradient"
    " quantized_max_pool ";
constexpr std::string_view sums = " conv2d_filter_gradient matmul reduce_norm1 reduce_sum sum_to term_count ";

/// Whether the node's "axis" or "axes" include that of x's examples.
bool worksAlongExamples(const Node& node, const Layout& x) {
  if (!x.varies()) return false;
  const Attributes attributes = node.op->attributes();
  const Axes axes =
      attributes.contains("axes") ? attribute<Axes>(attributes, "axes") : attribute<int>(attributes, "axis");
  return std::ranges::count(normalizeAxes(axes, x.rank()), x.axis) != 0;
}

bool isBeforeLast(const Layout& x, int count) { return !x.varies() || x.axis < x.rank() - count; }

/// That of the values that it reads; nothing if they disagree.
std::optional<std::int64_t> repeatsOf(const Node& node, const Layouts& inputs) {
  std::int64_t repeats = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].varies() || inputs[i].repeats == 0 || !readsValue(node, i)) continue;
    if (repeats != 0 && repeats != inputs[i].repeats) return std::nullopt;
    repeats = inputs[i].repeats;
  }
  return repeats;
}

/// The axes before the examples' go into their axis as repeats, or come out of it.
bool keepsExamplesApart(const Layout& from, Layout& to, std::int64_t examples) {
  const auto before = [](const Layout& x) { return subShape(x.types[0].shape, 0, x.axis).elementCount(); };
  const std::int64_t times = before(from) * std::max<std::int64_t>(from.repeats, 1);
  if (before(to) <= 0 || times <= 0 || times % before(to) != 0) return false;
  to.repeats = times / before(to);
  to.isOffsets = from.isOffsets;
  return to.types[0].shape[to.axis] / examples % to.repeats == 0;
}

bool slicesAllExamples(const Node& node, const Layout& x, const Layout& result) {
  const auto steps = attribute<std::vector<std::int64_t>>(node.op->attributes(), "steps");
  return x.axis == result.axis && x.types[0].shape[x.axis] == result.types[0].shape[x.axis] &&
         (x.axis >= std::ssize(steps) || steps[x.axis] == 1);
}

/// gatherElements reads a flat array at such offsets.
bool findsOffsetsOfOwnExample(const Node& node, const Layout& indices, const Layout& x, Layout& offsets) {
  if (!x.varies()) return true;
  offsets.isOffsets = true;
  return indices.axis == x.axis && !worksAlongExamples(node, x) && indices.repeats <= 1 && x.repeats <= 1 &&
         indices.types[0].shape[x.axis] == x.types[0].shape[x.axis];
}

/// A formula of sizes may be in proportion for two batches by chance.
bool holdsForOneExample(const Node& node, const Layouts& inputs, const Layout& output,
                        std::int64_t examples) {
  const auto forOne = [&](const Layout& x) {
    const auto& [dataType, shape] = x.types[0];
    return TensorType{dataType, x.varies() ? withSize(shape, x.axis, shape[x.axis] / examples) : shape};
  };
  std::vector<TensorType> types(inputs.size());
  std::ranges::transform(inputs, types.begin(), forOne);
  try {
    return node.op->calculateOutputTypes(types).front() == forOne(output);
  } catch (const Error&) {
    return false;
  }
}

bool takesEachExampleAlone(const Node& node, const Layouts& inputs, Layout& output, std::int64_t examples) {
  const DifferentialFunction& op = *node.op;
  if (isElementwise(op) || op.opType() == OpType::Broadcast || op.opType() == OpType::BroadcastBool)
    return true;
  // What is out of order is computed on both sides, which would not draw alike.
  if (isAmong(node, " attention attention_gradient dropout ") && output.repeats > 1) return false;
  if (isAmong(node, alongNoAxis)) return true;
  if (isAmong(node, ofShapes)) return holdsForOneExample(node, inputs, output, examples);
  if (isAmong(node, views)) return inputs[0].varies() && keepsExamplesApart(inputs[0], output, examples);
  if (isAmong(node, alongTheirAxes)) return !worksAlongExamples(node, inputs[0]);
  if (isAmong(node, onMatrices))
    return std::ranges::all_of(inputs, [](const Layout& x) { return isBeforeLast(x, 2); });
  if (isAmong(node, onImages))
    return std::ranges::all_of(inputs, [](const Layout& x) { return x.axis <= 0; });
  if (isAmong(node, " log_softmax search_sorted softmax ")) return isBeforeLast(inputs[0], 1);
  if (isAmong(node, " class_numbers ")) return isBeforeLast(inputs[1], 1);
  if (isAmong(node, " pick_labeled place_labeled ")) return isBeforeLast(inputs[2], 1);
  if (isAmong(node, " strided_slice unslice "))
    return inputs[0].varies() && slicesAllExamples(node, inputs[0], output);
  if (isAmong(node, " in_blocks ")) return inputs[0].axis > 0;
  if (isAmong(node, " out_of_blocks ")) return inputs[0].axis > 1;
  if (isAmong(node, " merged_indices ")) return isBeforeLast(inputs[0], 1) && !inputs[1].varies();
  return isAmong(node, " element_offsets ") && findsOffsetsOfOwnExample(node, inputs[0], inputs[1], output);
}

Role roleOfReduction(const Node& node, const Layouts& inputs) {
  if (isAmong(node, " reduce_mean ")) return Role::Mean;
  const bool isAlongImages = std::ranges::all_of(inputs, [](const Layout& x) { return x.axis <= 0; });
  return isAmong(node, sums) && (isAlongImages || !isAmong(node, " conv2d_filter_gradient ")) ? Role::Sum
                                                                                              : Role::Whole;
}

}  // namespace

Role roleOfBuiltIn(const Node& node, const Layouts& inputs, Layouts& outputs, std::int64_t examples) {
  if (inputs.size() > 1 && inputs[1].isOffsets && isAmong(node, alongTheirAxes)) {  // a gather or a scatter
    outputs[0].repeats = inputs[isAmong(node, " gather ") ? 1 : 0].repeats;
    return Role::EachExample;
  }
  const std::optional<std::int64_t> repeats = repeatsOf(node, inputs);
  if (!repeats) return Role::Whole;
  for (Layout& output : outputs) output.repeats = *repeats;

  bool readsExamples = false;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    readsExamples = readsExamples || (inputs[i].varies() && readsValue(node, i));
  if (isAmong(node, " standardize term_count ") && worksAlongExamples(node, inputs[0]))
    return readsExamples ? Role::Statistics : Role::Sum;
  if (readsExamples && !std::ranges::all_of(outputs, &Layout::varies)) return roleOfReduction(node, inputs);
  return takesEachExampleAlone(node, inputs, outputs[0], examples) ? Role::EachExample : Role::Whole;
}

}  // namespace dodiff::detail::parts
