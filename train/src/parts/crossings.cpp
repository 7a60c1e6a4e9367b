#include "parts/crossings.hpp"

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/built_in_op.hpp"
#include "autodiff/gradient_rows.hpp"
#include "autodiff/prepared_op.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/array/array_access.hpp"
#include "ops/shape_ops.hpp"
#include "optimizers/read_rows.hpp"

namespace dodiff::detail::parts {
namespace {

SDVariable crossed(Crossing kind, const SDVariables& arguments, Attributes attributes = {});

/// Totals are taken out before a plan is made, but for those in the body of a trial. That only looks for
/// numbers that are not finite, so there the part stands in for the batch.
class CrossingOp final : public BuiltInOp<CrossingOp> {
 public:
  static constexpr std::string_view name = "crossing";
  using BuiltInOp::BuiltInOp;

  Crossing kind() const { return kind_; }

  Types calculateOutputTypes(InputTypes inputs) const override {
    const auto withRows = [&](std::size_t i, std::int64_t rows) {
      return TensorType{inputs[i].dataType, withSize(inputs[i].shape, 0, rows)};
    };
    if (kind_ == Crossing::Rows) return {withRows(0, unknownSize), withRows(1, unknownSize)};
    if (!movesRows()) return {inputs[0]};
    const std::int64_t rows = inputs[0].shape[0];
    const std::int64_t from = inputs[kind_ == Crossing::Join ? own : all].shape[0];
    const std::int64_t to = inputs[kind_ == Crossing::Join ? all : own].shape[0];
    return {withRows(0, std::min({rows, from, to}) == unknownSize ? unknownSize : rows / from * to)};
  }

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    const auto* from = static_cast<const std::byte*>(rawData(inputs[0]));
    const std::size_t bytes = byteCount(outputs[0]);
    if (kind_ == Crossing::Own) from += bytes / inputs[own].shape()[0] * inputs[first].item<std::int64_t>();
    for (std::size_t done = 0; done < bytes; done += byteCount(inputs[0]))
      copyBytes(from, std::min(byteCount(inputs[0]), bytes - done),
                static_cast<std::byte*>(writableData(outputs[0])) + done);
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    SDVariables slopes(args().size());
    slopes[0] = slopeOf(gradientAt(gradients, 0));
    return slopes;
  }

 private:
  static constexpr int first = 1, own = 2, all = 3;  // the places of the PartLeaves among the arguments

  bool movesRows() const { return kind_ == Crossing::Join || kind_ == Crossing::Own; }

  SDVariable slopeOf(In gradient) const {
    if (kind_ == Crossing::Sum) return gradient;
    if (kind_ == Crossing::Share) return summed(gradient);
    if (kind_ == Crossing::Max || kind_ == Crossing::Min) {
      const SDVariable ties = where(arg(0) == outputVariable(), arg(1), 0);
      return chain(gradient, ties / summed(ties));
    }
    if (movesRows())
      return crossed(kind_ == Crossing::Join ? Crossing::Own : Crossing::Join,
                     {gradient, arg(first), arg(own), arg(all)});
    const auto ofFirstPart = [&](In x) { return where(arg(first) == 0, x, 0); };
    SDVariable inRows;
    for (const GradientRows& term : rowsOf(gradient)) {
      const SDVariable next =
          term.addedTo(term.zeros(), term.indices(), ofFirstPart(term.rows()), term.isPadded());
      inRows = inRows.empty() ? next : accumulate(inRows, next);
    }
    return inRows.empty() ? ofFirstPart(gradient) : inRows;
  }

  OpTraits plannerTraits() const override {
    OpTraits traits{.isTransient = true};
    if (kind_ == Crossing::Once || kind_ == Crossing::Max || kind_ == Crossing::Min)
      traits.shapeOnly.add(1);  // for the rule
    for (int i = own; movesRows() && i <= all; ++i) traits.shapeOnly.add(i);
    return traits;
  }

  Kernel prepareKernel(const KernelRequest& request) const override {
    return movesRows() ? kernelOfForward(*this, request) : Kernel::view();
  }

  Crossing kind_ = static_cast<Crossing>(attribute<int>("kind"));
};

SDVariable crossed(Crossing kind, const SDVariables& arguments, Attributes attributes) {
  attributes["kind"] = static_cast<int>(kind);
  return addNode<CrossingOp>(arguments, attributes);
}

SDVariable crossedAlong(Crossing kind, In x, int axis, const PartLeaves& leaves,
                        const Attributes& attributes = {}) {
  return movedAxes(
      crossed(kind, {movedAxes(x, axis, 1, 0), leaves.first, leaves.own, leaves.all}, attributes), 0, 1,
      axis);
}

}  // namespace

SDVariable fitPlaceHolder(Graph& graph, const std::string& role, const TensorType& type) {
  const std::string name = "dodiff/fit/" + role;
  const Variable* earlier = graph.find(name);
  return earlier != nullptr ? Access::handle(*earlier)
                            : graph.addLeaf(VariableType::PlaceHolder, name, type, {});
}

PartLeaves::PartLeaves(Graph& graph)
    : first(fitPlaceHolder(graph, "first", {DataType::Int64, {}})),
      examples(fitPlaceHolder(graph, "examples", {DataType::Int64, {}})),
      own(fitPlaceHolder(graph, "own", {DataType::Bool, {-1}})),
      all(fitPlaceHolder(graph, "all", {DataType::Bool, {-1}})),
      stepKey(fitPlaceHolder(graph, "step_key", {DataType::Int64, {}})),
      partKey(fitPlaceHolder(graph, "part_key", {DataType::Int64, {}})) {}

SDVariable summed(const SDVariable& x) { return crossed(Crossing::Sum, {x}); }

SDVariable shared(const SDVariable& x) {
  return types::differentiable.has(x.dataType()) ? crossed(Crossing::Share, {x}) : x;
}

SDVariable once(const SDVariable& var, const PartLeaves& leaves) {
  return crossed(Crossing::Once, {var, leaves.first});
}

SDVariable extreme(Crossing kind, const SDVariable& own, const SDVariable& ties) {
  return squeeze(crossed(kind, {expandDims(own, 0), ties}), 0);
}

SDVariable joined(const SDVariable& x, int axis, const PartLeaves& leaves, const std::string& what) {
  return crossedAlong(Crossing::Join, x, axis, leaves, {{"what", what}});
}

SDVariable refused(const SDVariable& x, const std::string& error) {
  return crossed(Crossing::Sum, {x}, {{"refusal", error}});
}

SDVariable ownRows(const SDVariable& x, int axis, const PartLeaves& leaves) {
  return crossedAlong(Crossing::Own, x, axis, leaves);
}

SDVariable likeJoined(const SDVariable& x, int axis, const PartLeaves& leaves, const std::string& what) {
  const int rank = x.shape().rank();
  const SDVariable empty = joined(resized(expandDims(x, rank), rank, 0), axis, leaves, what);
  return spread(scalarLike(x, 0), likeAxes({{empty, otherAxes({}, rank)}}));
}

SDVariable summedGradient(const SDVariable& gradient, const SDVariable& var, bool isLazy) {
  // A rank gets the rows of every other, and most ranks would send most rows of such a table.
  constexpr std::size_t smallTable = 128 << 10;
  if (!isInRows(gradient) || (!isLazy && byteCount(var.shape(), var.dataType()) <= smallTable))
    return summed(requireShapeOf(gradient, var, "gradient"));
  const auto [indices, slopes, zeros, axis] = RowReads(gradient);
  const SDVariables merged =
      crossed(Crossing::Rows, {inType(indices, DataType::Int64), movedAxes(slopes, axis, 1, 0)},
              {{"tableRows", var.shape()[axis]}})
          .creator()
          ->outputVariables();
  return rowsOf(gradient).front().addedTo(zerosLike(var), merged[0], movedAxes(merged[1], 0, 1, axis),
                                          hasPaddedRows(gradient));
}

std::optional<Crossing> crossingOf(const Node& node) {
  const auto* op = dynamic_cast<const CrossingOp*>(node.op.get());
  return op != nullptr ? std::optional(op->kind()) : std::nullopt;
}

}  // namespace dodiff::detail::parts
