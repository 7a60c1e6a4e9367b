// Attention and its first derivative are a kernel each. Their arguments are listed in AttentionSpec.

#include <cmath>

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/matrix.hpp"
#include "dodiff/ops/sequence.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/prepared_op.hpp"
#include "autodiff/program/array_steps.hpp"
#include "autodiff/run_context.hpp"
#include "matrix/matrix_rules.hpp"
#include "nn/attention_formulas.hpp"
#include "random/drawing.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

using Place = AttentionSpec::Input;

void requireEqualSizes(const Input& a, const Input& b, int axis, std::string_view what) {
  a.requireSameTypeAs(b);
  b.requireRankAtLeast(2);
  if (!mayEqual(a.shape[axis], b.shape[axis]))
    fail("{} {} and {} {} differ in {}", a, a.shape, b, b.shape, what);
}

void checkMatrices(const Input& query, const Input& key, const Input& value) {
  query.requireType(types::floating);
  query.requireRankAtLeast(2);
  requireEqualSizes(query, key, -1, "width");
  requireEqualSizes(key, value, -2, "their number of rows");
}

Shape matricesIn(const Shape& batch, std::int64_t rows, std::int64_t columns) {
  std::vector<std::int64_t> sizes = batch.toVector();
  sizes.insert(sizes.end(), {rows, columns});
  return sizes;
}

void checkMask(const Input& mask, const TensorType& scores) {
  mask.requireType(types::boolean | TypeSet::of(scores.dataType));
  if (!align(mask.shape, scores.shape, {}))
    fail("{} has shape {}, which does not broadcast to that of the scores, {}", mask, mask.shape,
         scores.shape);
}

/// Not in a mask that adds one number to all of a query's scores, which a softmax does not notice.
ArgSet withSlopes(const DifferentialFunction& op, const ArgSet& wanted) {
  const Shape mask = op.arg(Place::Mask).shape();
  const bool isLevel = mask.rank() == 0 || mask[-1] == 1;
  ArgSet result;
  for (int i = 0; i < std::ssize(op.args()); ++i) {
    if (wanted.has(i) && !(isLevel && i == Place::Mask)) result.add(i);
  }
  return result;
}

/// The gradients of a node's arguments, from those in the scores' batch, of which the fourth is the scores'.
SDVariables collected(const DifferentialFunction& op, SDVariables gradients, const ArgSet& wanted) {
  gradients.resize(op.args().size());
  for (int i = Place::Query; i <= Place::Mask; ++i)
    gradients[i] = wanted.has(i) && !gradients[i].empty() ? collect(gradients[i], op.arg(i)) : SDVariable();
  return gradients;
}

template <class Op>
class AttentionOp : public PreparedOp<Op> {
 public:
  using PreparedOp<Op>::PreparedOp;

  SDVariables doDiff(const SDVariables& gradients) const final {
    ArgSet all;
    for (int i = 0; i < Op::arity; ++i) {
      if (types::floating.has(this->arg(i).dataType())) all.add(i);
    }
    return Access::differentiate(*this, gradients, all);
  }

 protected:
  /// Checks the arguments that both ops have, and returns the shape of y.
  Shape shapeOfResult(InputTypes inputs) const {
    const Input query(*this, inputs, Place::Query, "query");
    const Input key(*this, inputs, Place::Key, "key");
    const Input value(*this, inputs, Place::Value, "value");
    checkMatrices(query, key, value);
    jointBatchOf(query, value);
    jointBatchOf(key, value);
    const Shape scored = jointBatchOf(query, key);
    const Shape batch = broadcastShapes(scored, batchOf(value.shape)).value_or(scored);
    checkMask(Input(*this, inputs, Place::Mask, "mask"),
              {query.dataType, matricesIn(batch, query.shape[-2], key.shape[-2])});
    for (const auto& [place, type] :
         {std::pair(Place::DrawKey, DataType::Int64), {Place::Training, DataType::Bool}}) {
      Input(*this, inputs, place).requireType(TypeSet::of(type));
      Input(*this, inputs, place).requireRank(0);
    }
    requireDropoutRate(rate_);
    if (causal_ != "none" && causal_ != "first" && causal_ != "last")
      fail(R"(attribute "causal" is {:?}, but must be "none", "first" or "last")", causal_);
    return matricesIn(batch, query.shape[-2], value.shape[-1]);
  }

 private:
  /// The entries become the first axis of the heads. Dropout would then draw anew for each.
  SDVariables batched(const Batching& batching) const final {
    if (rate_ != 0 || batching.isBatched(Place::DrawKey) || batching.isBatched(Place::Training)) return {};
    const int rank = this->outputVariable().shape().rank();
    SDVariables arguments;
    for (int i = 0; i < Op::arity; ++i) {
      const bool isStacked = i == Place::Query || i >= Place::Upstream;
      SDVariable& argument =
          arguments.emplace_back(isStacked ? batching.stacked(i) : batching.raisedTo(rank, i));
      while (isStacked && argument.shape().rank() <= rank) argument = expandDims(argument, 1);
    }
    return batching.again(arguments);
  }

  Kernel prepareKernel(const KernelRequest& request) const final {
    const auto& [type, query] = request.inputs[Place::Query];
    const Shape& value = request.inputs[Place::Value].shape;
    const std::int64_t surplus = value[-2] - query[-2];
    AttentionSpec spec{.type = type,
                       .isGradient = Op::arity > Place::Upstream,
                       .heads = batchOf(request.outputs[0].shape),
                       .queries = query[-2],
                       .keys = value[-2],
                       .width = query[-1],
                       .valueWidth = value[-1],
                       .scale = this->hasAttribute("scale") ? this->template attribute<double>("scale")
                                                            : 1 / std::sqrt(static_cast<double>(query[-1])),
                       .reach = causal_ == "first"  ? 0
                                : causal_ == "last" ? surplus
                                                    : value[-2],
                       .needsStatistics = !request.unusedOutputs.has(1)};
    const auto isConstantly = [&](Place place, bool flag) {
      const NDArray* known = request.constants[place];
      return known != nullptr && known->dataType() == DataType::Bool && known->elementCount() == 1 &&
             known->item<bool>() == flag;
    };
    if (!isConstantly(Place::Mask, true)) spec.maskType = request.inputs[Place::Mask].dataType;
    if (rate_ != 0 && !isConstantly(Place::Training, false))
      spec.dropout = {rate_, graphOf(this->arg()).options().seed, static_cast<std::uint64_t>(stream_)};
    for (const Place place : AttentionSpec::strided) {
      if (place >= Op::arity || (place == Place::Mask && !spec.maskType)) continue;
      spec.windows[place] = {0, stridesOver(request.inputs[place].shape, spec.shapeOf(place))};
    }
    return {.step = stepOf(std::move(spec))};
  }

  std::string causal_ = this->template attribute<std::string>("causal");
  double rate_ = this->template attribute<double>("rate");
  std::int64_t stream_ = this->template attribute<std::int64_t>("stream");
};

class AttentionGradient final : public AttentionOp<AttentionGradient> {
 public:
  static constexpr std::string_view name = "attention_gradient";
  static constexpr int arity = Place::Statistics + 1;
  using AttentionOp::AttentionOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Shape y = shapeOfResult(inputs);
    const Input query(*this, inputs, Place::Query);
    for (const Place place : {Place::Upstream, Place::Result}) {
      Input(*this, inputs, place).requireSameTypeAs(query);
      Input(*this, inputs, place).requireShape(y);
    }
    const Input statistics(*this, inputs, Place::Statistics);
    statistics.requireType(TypeSet::of(DataType::Int64));
    statistics.requireShape(withSize(y, y.rank() - 1, 2));
    Types types;
    for (const TensorType& input : inputs.first(Place::Mask))
      types.push_back({input.dataType, matricesIn(batchOf(y), input.shape[-2], input.shape[-1])});
    return types;
  }

 private:
  SDVariables differentiate(const SDVariables& gradients, const ArgSet& wanted) const override {
    SDVariables second = AttentionFormulas(*this, true).secondGradients(arg(Place::Upstream), gradients);
    const SDVariable ofUpstream = second.back();
    second.pop_back();
    SDVariables results = collected(*this, second, withSlopes(*this, wanted));
    results[Place::Upstream] = ofUpstream;
    return results;
  }

  OpTraits plannerTraits() const override {
    OpTraits traits{.bypassed = ArgSet::only(Place::Result)};
    traits.bypassed.add(Place::Statistics);
    return traits;
  }
};

class AttentionForward final : public AttentionOp<AttentionForward> {
 public:
  static constexpr std::string_view name = "attention";
  static constexpr int arity = Place::Upstream;
  using AttentionOp::AttentionOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Shape y = shapeOfResult(inputs);
    return {{inputs[0].dataType, y}, {DataType::Int64, withSize(y, y.rank() - 1, 2)}};
  }

 private:
  SDVariables differentiate(const SDVariables& gradients, const ArgSet& asked) const override {
    const SDVariable& g = gradientAt(gradients, 0);
    const ArgSet wanted = withSlopes(*this, asked);

    SDVariables arguments = args();
    arguments.insert(arguments.end(), {g, outputVariable(0), outputVariable(1)});
    if (const auto scale = wanted.has(Place::Mask) ? scaleIfMaskIsByKey() : std::nullopt)
      return collected(*this, withGradientOfKeyMask(arguments, *scale), wanted);
    SDVariables results = addNode<AttentionGradient>(arguments, attributes()).creator()->outputVariables();
    if (wanted.has(Place::Mask)) results.push_back(AttentionFormulas(*this, true).gradients(g).back());
    return collected(*this, results, wanted);
  }

  /// Nothing unless the mask is the same for all queries, and the scale is known and can be divided by.
  std::optional<double> scaleIfMaskIsByKey() const {
    const Shape mask = arg(Place::Mask).shape();
    const auto width = static_cast<double>(arg().shape()[-1]);
    const double scale = hasAttribute("scale") ? attribute<double>("scale") : 1 / std::sqrt(width);
    const bool isModerate = std::abs(scale) > 1e-9 && std::abs(scale) < 1e9;
    return isModerate && (mask.rank() < 2 || mask[-2] == 1) ? std::optional(scale) : std::nullopt;
  }

  /// Such a mask acts as one more column of the keys would, against a column of ones in the queries. So the
  /// kernel gives its gradient too, with no array of scores.
  SDVariables withGradientOfKeyMask(SDVariables arguments, double scale) const {
    for (const Place place : {Place::Query, Place::Key}) {
      std::vector<PadWidth> widths(arguments[place].shape().rank(), {0, 0});
      widths.back().after = 1;
      arguments[place] = pad(arguments[place], widths, {.value = place == Place::Query ? 1 : 0});
    }
    Attributes scaled = attributes();
    scaled["scale"] = scale;
    const SDVariables wide = addNode<AttentionGradient>(arguments, scaled).creator()->outputVariables();
    return {stridedSlice(wide[0], -1, {.end = -1}), stridedSlice(wide[1], -1, {.end = -1}), wide[2],
            matrixTranspose(stridedSlice(wide[1], -1, {.begin = -1})) / scale};
  }

  OpTraits plannerTraits() const override { return {.costly = true}; }
};

/// With the heads of the query in groups along an axis of their own, one group for each head of the keys.
SDVariables inGroups(const SDVariables& given) {
  const Input query(given[0], "query");
  const Input key(given[1], "key");
  for (const Input& each : {query, key, Input(given[2], "value")}) each.requireRankAtLeast(3);
  const std::int64_t groups = key.shape[-3];
  if (groups < 1 || (query.shape[-3] != unknownSize && query.shape[-3] % groups != 0)) {
    fail("for grouped queries, the heads of {} {} must be known, and divide those of {} {}", key, key.shape,
         query, query.shape);
  }
  SDVariable mask = given[3];
  if (const Shape shape = mask.shape(); shape.rank() >= 3) {
    if (shape[-3] != 1 && !mayEqual(shape[-3], query.shape[-3]))
      fail("{} has shape {}, but must have one head or as many as {} {}", Input(mask, "mask"), shape, query,
           query.shape);
    mask = shape[-3] == 1 ? expandDims(mask, -3) : splitAxis(mask, shape.rank() - 3, {groups, -1});
  }
  return {splitAxis(given[0], query.shape.rank() - 3, {groups, -1}), expandDims(given[1], -3),
          expandDims(given[2], -3), mask};
}

}  // namespace

void registerAttention(OpRegistry& registry) { registerOps<AttentionForward, AttentionGradient>(registry); }

}  // namespace detail

using namespace detail;

SDVariable attention(const Argument& query, const SDVariable& key, const SDVariable& value,
                     const AttentionAttrs& attrs) {
  return build("attention", query, [&] {
    checkMatrices(Input(query, "query"), Input(key, "key"), Input(value, "value"));
    Graph& graph = graphOf(query);
    const SDVariable mask = attrs.mask.empty() ? graph.addConstant(NDArray::scalar(true)) : attrs.mask;
    graph.member(mask);
    SDVariables arguments = {query, key, value, mask};
    if (attrs.groupedQueries) arguments = inGroups(arguments);

    const bool draws = attrs.dropout != 0;
    const SDVariable training = draws ? trainingFlag(graph) : graph.addConstant(NDArray::scalar(false));
    arguments.push_back(draws ? drawKey(graph) : graph.addConstant(NDArray::scalar<std::int64_t>(0)));
    arguments.push_back(training);
    Attributes attributes = {{"causal", std::string(attrs.causalFromEnd ? "last"
                                                    : attrs.causal      ? "first"
                                                                        : "none")},
                             {"rate", attrs.dropout},
                             {"stream", draws ? newStream(graph) : 0}};
    if (attrs.scale) attributes["scale"] = *attrs.scale;
    const SDVariable y = addNode<AttentionForward>(arguments, attributes);
    const int rank = y.shape().rank();
    return attrs.groupedQueries ? mergeAxes(y, rank - 4, 2) : y;
  });
}

}  // namespace dodiff
