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
    " argmax argmin argsort concat cumprod cumsum gather iota linear_recurrence reduce_max reduce_mean"
    " reduce_min reduce_norm1 reduce_norm2 reduce_prod reduce_sum scatter_add scatter_max scatter_min"
    " scatter_update split standardize term_count ";
constexpr std::string_view onMatrices =
    " adjugate attention attention_gradient cholesky complete_qr det eigh log_abs_det logdet lu qr svd ";
constexpr std::string_view onImages =
    " avg_pool avg_pool_gradient conv2d conv2d_input_gradient conv2d_transpose max_pool max_pool_gradient"
    " quantized_max_pool ";
constexpr std::string_view sums = " conv2d_filter_gradient matmul reduce_norm1 reduce_sum sum_to ";

/// Whether the node's "axis" or "axes" include that of x's examples.
bool worksAlongExamples(const Node& node, const Layout& x) {
  if (!x.varies()) return false;
  const Attributes attributes = node.op->attributes();
  const Axes axes =
      attributes.contains("axes") ? attribute<Axes>(attributes, "axes") : attribute<int>(attributes, "axis");
  return std::ranges::count(normalizeAxes(axes, x.rank()), x.axis) != 0;
}

bool isBeforeLast(const Layout& x, int count) { return !x.varies() || x.axis < x.rank() - count; }

bool suits(const Order& given, const Order& wanted) { return given == Order::any || given == wanted; }

/// Gives the outputs the order of the values that the node reads, and their offsets if it computes with
/// those. Returns false if they disagree.
bool inherit(const Node& node, const Layouts& inputs, Layouts& outputs) {
  Order order = Order::any;
  std::optional<Order> offsetsInto;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Layout& x = inputs[i];
    if (!x.varies() || !readsValue(node, i)) continue;
    if (order == Order::any) order = x.order;
    if (!offsetsInto) offsetsInto = x.offsetsInto;
    if (!suits(x.order, order) || (x.offsetsInto && x.offsetsInto != offsetsInto)) return false;
  }
  for (Layout& output : outputs) {
    output.order = order;
    if (types::index.has(output.types[0].dataType)) output.offsetsInto = offsetsInto;
  }
  return true;
}

/// The order that the axes before that of the examples would give it.
Order leadOf(const Variable* x, const Layout& layout) {
  const Shape declared = subShape(x->type.shape, 0, layout.axis);
  return {subShape(layout.types[0].shape, 0, layout.axis).elementCount(),
          static_cast<int>(std::ranges::count(declared, unknownSize))};
}

/// That of all its elements along one axis.
Order flatOrderOf(const Variable* x, const Layout& layout) {
  const Order lead = leadOf(x, layout);
  return {lead.repeats * std::max<std::int64_t>(layout.order.repeats, 1),
          lead.openAxes + layout.order.openAxes};
}

/// For a reshape: earlier axes go into that of the examples, or come out of it.
bool keepsExamplesApart(const Node& node, const Layout& from, Layout& to, std::int64_t examples) {
  const Order flat = flatOrderOf(node.inputs[0], from);
  const Order lead = leadOf(node.outputs[0], to);
  if (lead.repeats <= 0 || flat.repeats <= 0 || flat.repeats % lead.repeats != 0) return false;
  to.order = {flat.repeats / lead.repeats, std::max(flat.openAxes - lead.openAxes, 0)};
  return to.types[0].shape[to.axis] / examples % to.order.repeats == 0;
}

bool slicesAllExamples(const Node& node, const Layout& x, const Layout& result) {
  const auto steps = attribute<std::vector<std::int64_t>>(node.op->attributes(), "steps");
  return x.axis == result.axis && x.types[0].shape[x.axis] == result.types[0].shape[x.axis] &&
         (x.axis >= std::ssize(steps) || steps[x.axis] == 1);
}

/// gatherElements reads a flat array at such offsets.
bool findsOffsetsOfOwnExample(const Node& node, const Layout& indices, const Layout& x, Layout& offsets) {
  if (!x.varies()) return true;
  offsets.offsetsInto = flatOrderOf(node.inputs[1], x);
  return indices.axis == x.axis && !worksAlongExamples(node, x) && indices.canJoin() && x.canJoin() &&
         indices.types[0].shape[x.axis] == x.types[0].shape[x.axis];
}

/// For a gather or a scatter along the examples, at offsets.
bool staysInPart(const Node& node, const Layouts& inputs, const Order& table, Layout& output) {
  const Order places = inputs[1].order;
  const bool gathers = isAmong(node, " gather ");
  output.order = gathers ? places : table;
  return suits(inputs[0].order, table) && (gathers || suits(inputs[2].order, places));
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
  if (isAmong(node, alongNoAxis)) return true;
  if (isAmong(node, ofShapes)) return holdsForOneExample(node, inputs, output, examples);
  if (isAmong(node, views))
    return inputs[0].varies() && keepsExamplesApart(node, inputs[0], output, examples);
  if (isAmong(node, " iota ") && op.attributes().contains("ofEntries") && output.varies()) {
    output = {output.types, output.axis, {}, Order()};
    return inputs[0].canJoin();
  }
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
  if (isAmong(node, " reduce_max reduce_mean reduce_min reduce_norm2 ")) return Role::Reduction;
  const bool isAlongImages = std::ranges::all_of(inputs, [](const Layout& x) { return x.axis <= 0; });
  return isAmong(node, sums) && (isAlongImages || !isAmong(node, " conv2d_filter_gradient ")) ? Role::Sum
                                                                                              : Role::Whole;
}

}  // namespace

Role roleOfBuiltIn(const Node& node, const Layouts& inputs, Layouts& outputs, std::int64_t examples) {
  if (isAmong(node, " gather scatter_add scatter_max scatter_min scatter_update ") &&
      worksAlongExamples(node, inputs[0])) {
    const std::optional<Order>& table = inputs[1].offsetsInto;
    if (table) return staysInPart(node, inputs, *table, outputs[0]) ? Role::EachExample : Role::Whole;
  }
  if (!inherit(node, inputs, outputs)) return Role::Whole;
  if (isAmong(node, " shape_of ") ||
      (isAmong(node, " standardize term_count ") && worksAlongExamples(node, inputs[0])))
    return Role::Reduction;

  bool readsExamples = false;
  for (std::size_t i = 0; i < inputs.size(); ++i)
    readsExamples = readsExamples || (inputs[i].varies() && readsValue(node, i));
  if (readsExamples && !std::ranges::all_of(outputs, &Layout::varies)) return roleOfReduction(node, inputs);
  return takesEachExampleAlone(node, inputs, outputs[0], examples) ? Role::EachExample : Role::Whole;
}

bool drawsNumbers(const Node& node) {
  if (!node.traits.builtIn) return false;
  if (isAmong(node, " attention attention_gradient "))
    return attribute<double>(node.op->attributes(), "rate") != 0;
  return isAmong(node, " dropout random_normal random_uniform ");
}

bool isLinearIn(const Node& node, const ArgSet& arguments) {
  const bool inFirst = arguments == ArgSet::only(0);
  if (isAmong(node, " chain matmul multiply ")) return inFirst || arguments == ArgSet::only(1);
  if (isAmong(node, " accumulate add subtract ")) return arguments.has(0) && arguments.has(1);
  return inFirst &&
         (isAmong(node, views) ||
          isAmong(node, " divide identity negative permute reduce_mean reduce_sum require_shape sum_to "));
}

}  // namespace dodiff::detail::parts
