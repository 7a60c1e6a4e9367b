// Writing into an array where a gather would read, and the segment reductions, which are that.

#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/math.hpp"

#include "autodiff/gradient_rows.hpp"
#include "autodiff/prepared_op.hpp"
#include "autodiff/rule_ops.hpp"
#include "ops/class_numbers.hpp"
#include "ops/element_functions.hpp"
#include "ops/last_places.hpp"
#include "ops/scatter_max.hpp"
#include "ops/shape_ops.hpp"
#include "registry.hpp"
#include "shape/indices.hpp"

namespace dodiff {
namespace detail {
namespace {

/// Its arguments are x, the indices and the updates.
template <class Op>
class Scatter : public PreparedOp<Op> {
 public:
  static constexpr int arity = 3;
  using PreparedOp<Op>::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const final {
    const Input x(*this, inputs, 0);
    const Input updates(*this, inputs, 2, "updates");
    updates.requireSameTypeAs(x);
    updates.requireType(Op::types);
    updates.requireShape(gatheredShape(x, Input(*this, inputs, 1, "indices"), axis_));
    return {x.type()};
  }

 protected:
  int axis() const { return normalizeAxis(axis_, this->arg(0).shape().rank()); }
  SDVariable gathered(const SDVariable& x) const { return gather(x, this->arg(1), axis_); }

  template <class Other>
  SDVariable scattered(const SDVariable& x, const SDVariable& updates) const {
    return addNode<Other>({x, this->arg(1), updates}, this->attributes());
  }

 private:
  SDVariables batched(const Batching& batching) const final {
    const int axis = normalizeAxis(axis_, batching.rank(0));
    if (!batching.isBatched(1))
      return batching.again({batching.stacked(0), batching[1], batching.stacked(2)}, {{"axis", axis + 1}});
    const RowsOfEntries all(batching, axis);
    const SDVariable updates = movedAxes(batching.stacked(2), 1, axis, 1 + batching.rank(1));
    const SDVariable rows = batching.again({all.rows, all.indices, updates}, {{"axis", 0}}).front();
    return {movedAxes(reshapeLike(rows, all.byEntry), 1, 1, axis + 1)};
  }

  Kernel prepareKernel(const KernelRequest& request) const final {
    return {.step = stepOf(ScatterStep{gatherStepOf(*this, request, axis_), Op::combine})};
  }

  int axis_ = this->template attribute<int>("axis");
};

class ScatterAdd final : public Scatter<ScatterAdd> {
 public:
  static constexpr std::string_view name = "scatter_add";
  static constexpr TypeSet types = types::numeric;
  static constexpr auto combine = ScatterStep::Combine::Add;
  using Scatter::Scatter;

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {gradientAt(gradients, 0), {}, gathered(gradientAt(gradients, 0))};
  }

 private:
  OpTraits plannerTraits() const override { return {.addsRowsToZeros = isZeros(arg(0))}; }
};

class ScatterUpdate final : public Scatter<ScatterUpdate> {
 public:
  static constexpr std::string_view name = "scatter_update";
  static constexpr TypeSet types = types::all;
  static constexpr auto combine = ScatterStep::Combine::Replace;
  using Scatter::Scatter;

  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariable& g = gradientAt(gradients, 0);
    return {scattered<ScatterUpdate>(g, zerosLike(arg(2))), {}, unlessOverwritten(gathered(g))};
  }

 private:
  /// Zeros for the updates whose rows a later one took.
  SDVariable unlessOverwritten(const SDVariable& updates) const {
    const SDVariable indices = arg(1);
    if (isKnown(indices.shape()) && indices.shape().elementCount() <= 1) return updates;
    const SDVariable list = reshape(indices, {-1});
    SDVariable survives = reshapeLike(lastPlaces(list, arg(0), axis()) == iota(list, 0), indices);
    for (int i = axis() + 1; i < arg(0).shape().rank(); ++i) survives = expandDims(survives, -1);
    return where(survives, updates, 0);
  }
};

class ScatterMax final : public Scatter<ScatterMax> {
 public:
  static constexpr std::string_view name = "scatter_max";
  static constexpr TypeSet types = types::real;
  static constexpr auto combine = ScatterStep::Combine::Max;
  using Scatter::Scatter;

  /// The old value is where a segment's maximum starts, so it takes no share of a tie.
  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariable& g = gradientAt(gradients, 0);
    const SDVariable wins = whereAttained(1, arg(2), gathered(outputVariable()));
    const SDVariable winners = scattered<ScatterAdd>(zerosLike(g), wins);
    return {where(winners == 0, g, 0), {}, chain(gathered(g / winners), wins)};
  }
};

template <class Op>
SDVariable scatter(std::string_view function, const Argument& x, const SDVariable& indices,
                   const SDVariable& updates, int axis) {
  return build(function, x, [&] { return addNode<Op>({x, indices, updates}, {{"axis", axis}}); });
}

template <class Op>
SDVariable reduceSegments(const SDVariable& x, const SDVariable& ids, std::int64_t count,
                          const Scalar& start) {
  Input(x).requireRankAtLeast(1);
  Input(ids, "ids").requireShape({x.shape()[0]});
  Input(ids, "ids").requireType(types::index);
  return addNode<Op>({filled(start, x, 0, count), classNumbers(ids, resized(ids, 0, count)), x},
                     {{"axis", 0}});
}

}  // namespace

SDVariable scatterMax(const SDVariable& x, const SDVariable& indices, const SDVariable& updates, int axis) {
  return scatter<ScatterMax>("scatterMax", x, indices, updates, axis);
}

void registerScatter(OpRegistry& registry) { registerOps<ScatterAdd, ScatterUpdate, ScatterMax>(registry); }

}  // namespace detail

using namespace detail;

SDVariable scatterUpdate(const Argument& x, const SDVariable& indices, const SDVariable& updates, int axis) {
  return scatter<ScatterUpdate>("scatterUpdate", x, indices, updates, axis);
}

SDVariable scatterAdd(const Argument& x, const SDVariable& indices, const SDVariable& updates, int axis) {
  return scatter<ScatterAdd>("scatterAdd", x, indices, updates, axis);
}

SDVariable segmentSum(const Argument& x, const SDVariable& ids, std::int64_t count) {
  return build("segmentSum", x, [&] { return reduceSegments<ScatterAdd>(x, ids, count, 0); });
}

SDVariable segmentMean(const Argument& x, const SDVariable& ids, std::int64_t count) {
  return build("segmentMean", x, [&] {
    Input(x).requireType(types::differentiable);
    const SDVariable sums = segmentSum(x, ids, count);
    const SDVariable sizes = maximum(segmentSum(onesLike(ids), ids, count), 1);
    return sums / spread(cast(sizes, x.dataType()), sums, 0);
  });
}

SDVariable segmentMax(const Argument& x, const SDVariable& ids, std::int64_t count) {
  return build("segmentMax", x, [&] {
    Input(x).requireType(types::real);
    const Scalar lowest =
        dispatch<types::real>(x.dataType(), []<class T>() { return Scalar(lowestOf<T>()); });
    return reduceSegments<ScatterMax>(x, ids, count, lowest);
  });
}

}  // namespace dodiff
