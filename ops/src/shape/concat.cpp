// Joining parts along an axis, and taking them apart: each is the other's gradient.

#include <algorithm>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/prepared_op.hpp"
#include "autodiff/program/array_steps.hpp"
#include "linalg/tiles/tile_spec.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

/// The type of the op's arguments from `first` on, joined.
TensorType joinedType(const DifferentialFunction& op, InputTypes inputs, int first, int givenAxis) {
  const Input head(op, inputs, first);
  const int axis = head.axis(givenAxis);
  std::vector<std::int64_t> sizes = withSize(head.shape, axis, 0).toVector();
  for (int i = first; i < std::ssize(inputs); ++i) {
    const Input part(op, inputs, i);
    part.requireSameTypeAs(head);
    if (!mayEqual(part.shape, withSize(sizes, axis, unknownSize))) {
      fail("{} {} and {} {} may differ only along axis {}", head, head.shape, part, part.shape, givenAxis);
    }
    const std::int64_t joined =
        std::min(sizes[axis], part.shape[axis]) == unknownSize ? unknownSize : sizes[axis] + part.shape[axis];
    for (int other = 0; other < part.shape.rank(); ++other)
      sizes[other] = std::max(sizes[other], part.shape[other]);
    sizes[axis] = joined;
  }
  return {head.dataType, sizes};
}

/// Where each part lies in the whole.
std::vector<Window> windowsOf(InputTypes parts, const Shape& whole, int axis) {
  std::vector<Window> windows;
  Window next{0, contiguousStrides(whole)};
  for (const TensorType& part : parts) {
    windows.push_back(next);
    next.offset += part.shape[axis] * next.strides[normalizeAxis(axis, whole.rank())];
  }
  return windows;
}

/// A few parts of one size, such as a cell's gates, can be fused with the ops that make or read them.
std::shared_ptr<TileSpec> tilesFor(InputTypes parts) {
  constexpr std::size_t mostParts = 16;
  const std::int64_t count = parts[0].shape.elementCount();
  if (count == 0 || parts.size() > mostParts || std::ranges::count(parts, parts[0]) != std::ssize(parts))
    return nullptr;
  return std::make_shared<TileSpec>(TileSpec{count});
}

class Concat final : public PreparedOp<Concat> {
 public:
  static constexpr std::string_view name = "concat";
  static constexpr std::size_t arity = anyArity;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    return {joinedType(*this, inputs, 0, axis_)};
  }
  SDVariables doDiff(const SDVariables& gradients) const override;

 private:
  SDVariables batched(const Batching& batching) const override { return batching.stackedAlike("axis"); }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const std::vector<Window> windows = windowsOf(request.inputs, request.outputs[0].shape, axis_);
    const std::shared_ptr<TileSpec> tiles = tilesFor(request.inputs);
    for (std::size_t i = 0; tiles && i < windows.size(); ++i) {
      const auto& [type, shape] = request.inputs[i];
      const std::size_t part = tiles->add({TileSpec::Read{i, Walk::straight(tiles->count)}, type});
      tiles->writes.push_back({part, 0, TileSpec::Scatter{{shape, windows[i]}}});
    }
    CopyStep copy;
    for (std::size_t i = 0; i < windows.size(); ++i)
      copy.parts.push_back(
          {request.inputs[i], i, {0, contiguousStrides(request.inputs[i].shape)}, 0, windows[i]});
    return {.tiles = tiles, .step = stepOf(std::move(copy))};
  }

  int axis_ = attribute<int>("axis");
};

/// Into parts of the attribute's sizes or, if it has none, of its further arguments' shapes.
class Split final : public PreparedOp<Split> {
 public:
  static constexpr std::string_view name = "split";
  static constexpr std::size_t arity = anyArity;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input whole(*this, inputs, 0);
    if (!hasAttribute("sizes")) {
      const TensorType joined = joinedType(*this, inputs, 1, axis_);
      whole.requireType(TypeSet::of(joined.dataType));
      whole.requireShape(joined.shape);
      return {inputs.begin() + 1, inputs.end()};
    }
    const int axis = whole.axis(axis_);
    const auto sizes = attribute<std::vector<std::int64_t>>("sizes");
    const std::int64_t open = std::ranges::count(sizes, unknownSize);
    std::int64_t total = open;
    // Shape checks a size's range, and the bound keeps the total from wrapping around.
    for (const std::int64_t size : sizes) total = std::min(total + Shape{size}[0], INT64_MAX / 2);
    const std::int64_t rest = whole.shape[axis] == unknownSize ? unknownSize : whole.shape[axis] - total;
    if (sizes.empty() || open > 1 ||
        (whole.shape[axis] != unknownSize && (open == 1 ? rest < 0 : rest != 0))) {
      fail("{} has shape {}, and the sizes, of which one may be -1, must fill axis {}", whole, whole.shape,
           axis_);
    }
    Types parts;
    for (const std::int64_t size : sizes)
      parts.push_back({whole.dataType, withSize(whole.shape, axis, size == unknownSize ? rest : size)});
    return parts;
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    SDVariables results(args().size());
    results[0] = concat(gradients, axis_);
    return results;
  }

 private:
  SDVariables batched(const Batching& batching) const override { return batching.stackedAlike("axis"); }

  OpTraits plannerTraits() const override {
    OpTraits traits{.selects = true};
    for (std::size_t i = args().size(); i-- > 1;) traits.shapeOnly.add(i);
    return traits;
  }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const std::vector<Window> windows = windowsOf(request.outputs, request.inputs[0].shape, axis_);
    const std::shared_ptr<TileSpec> tiles = tilesFor(request.outputs);
    for (std::size_t i = 0; tiles && i < windows.size(); ++i) {
      const auto& [type, shape] = request.outputs[i];
      if (!request.unusedOutputs.has(i))
        tiles->writes.push_back({tiles->add({TileSpec::Read{0, {shape, windows[i]}}, type}), i});
    }
    CopyStep copy;
    for (std::size_t i = 0; i < windows.size(); ++i) {
      if (!request.unusedOutputs.has(i))
        copy.parts.push_back(
            {request.outputs[i], 0, windows[i], i, {0, contiguousStrides(request.outputs[i].shape)}});
    }
    return {.skipsUnusedOutputs = true, .tiles = tiles, .step = stepOf(std::move(copy))};
  }

  int axis_ = attribute<int>("axis");
};

SDVariables Concat::doDiff(const SDVariables& gradients) const {
  SDVariables arguments = args();
  arguments.insert(arguments.begin(), gradientAt(gradients, 0));
  return addNode<Split>(arguments, attributes()).creator()->outputVariables();
}

template <class Body>
SDVariable buildOnParts(const CallSite& site, const SDVariables& parts, const Body& body) {
  if (parts.empty()) located(site, [] { fail("it needs at least one variable"); });
  return build(site.function, {parts.front(), site.location}, body);
}

}  // namespace

void registerConcat(OpRegistry& registry) { registerOps<Concat, Split>(registry); }

}  // namespace detail

using namespace detail;

SDVariable concat(const SDVariables& parts, int axis, std::source_location location) {
  return buildOnParts({"concat", location}, parts, [&] { return addNode<Concat>(parts, {{"axis", axis}}); });
}

SDVariable stackAlong(const SDVariables& parts, int axis, std::source_location location) {
  return buildOnParts({"stackAlong", location}, parts, [&] {
    SDVariables layers;
    for (const SDVariable& part : parts) {
      Input(part).requireSameTypeAs(Input(parts.front()));
      Input(part).requireShape(parts.front().shape());
      layers.push_back(expandDims(part, axis));
    }
    return concat(layers, axis);
  });
}

SDVariables split(const Argument& x, const std::vector<std::int64_t>& sizes, int axis) {
  return build("split", x, [&] {
    return addNode<Split>({x}, {{"axis", axis}, {"sizes", sizes}}).creator()->outputVariables();
  });
}

SDVariables unstack(const Argument& x, int axis) {
  return build("unstack", x, [&] {
    const Input whole(x);
    const std::int64_t count = whole.shape[whole.axis(axis)];
    if (count == unknownSize)
      fail("{} has shape {}, so the number of results is not known; use scan", whole, whole.shape);
    SDVariables parts = count == 0 ? SDVariables() : split(x, std::vector<std::int64_t>(count, 1), axis);
    for (SDVariable& part : parts) part = squeeze(part, axis);
    return parts;
  });
}

}  // namespace dodiff
