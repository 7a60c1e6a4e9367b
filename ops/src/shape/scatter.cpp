// Writing into an array where a gather would read.

#include <functional>

#include "dodiff/autodiff/control_flow.hpp"
#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/gradient_rows.hpp"
#include "autodiff/prepared_op.hpp"
#include "autodiff/rule_ops.hpp"
#include "ops/element_functions.hpp"
#include "ops/last_places.hpp"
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

template <bool Maximum>
class ScatterExtreme final : public Scatter<ScatterExtreme<Maximum>> {
 public:
  static constexpr std::string_view name = Maximum ? "scatter_max" : "scatter_min";
  static constexpr TypeSet types = types::real;
  static constexpr auto combine = Maximum ? ScatterStep::Combine::Max : ScatterStep::Combine::Min;
  using Scatter<ScatterExtreme>::Scatter;

  /// The old value is where a segment's extreme starts, so it takes no share of a tie.
  SDVariables doDiff(const SDVariables& gradients) const override {
    const SDVariable& g = gradientAt(gradients, 0);
    const SDVariable wins = whereAttained(1, this->arg(2), this->gathered(this->outputVariable()));
    const SDVariable winners = this->template scattered<ScatterAdd>(zerosLike(g), wins);
    return {where(winners == 0, g, 0), {}, chain(this->gathered(g / winners), wins)};
  }
};

template <class Op>
SDVariable scatter(std::string_view function, const std::array<Companion, 3>& arguments, int axis) {
  return buildOn(function, arguments, [&](In x, In indices, In updates) {
    return addNode<Op>({x, indices, updates}, {{"axis", axis}});
  });
}

/// For a `combine` whose slope depends on the other updates of an element. The updates are sorted by their
/// index, and a scan combines each with the result so far, or with x where a new index starts. The last
/// result of each index is then written. So derivatives of every order are exact, also at zeros.
template <class Combine>
SDVariable scatterInTurn(std::string_view function, const std::array<Companion, 3>& arguments, int givenAxis,
                         const Combine& combine) {
  return buildOn(function, arguments, [&](In x, In indices, In updates) {
    const Input given(updates, "updates");
    given.requireSameTypeAs(Input(x));
    given.requireType(types::numeric);
    given.requireShape(gatheredShape(Input(x), Input(indices, "indices"), givenAxis));
    const int axis = Input(x).axis(givenAxis);
    const int rank = indices.shape().rank();
    const SDVariable taken = gather(x, indices, axis);
    const SDVariable fitted = requireShapeOf(updates, taken, "updates");

    const SDVariable list = mergeAxes(inType(indices, DataType::Int64), 0, rank);
    const SDVariable fromZero = where(list < 0, list + sizeAt(x, axis), list);
    const SDVariable order = argsort(fromZero);
    const SDVariable keys = gather(fromZero, order);
    const auto inOrder = [&](In slices) {
      return movedAxes(gather(mergeAxes(slices, axis, rank), order, axis), axis, 1, 0);
    };
    const SDVariable old = inOrder(taken);
    const SDVariable factors = inOrder(fitted);
    const auto step = [&](const SDVariables& carry, const SDVariables& each) {
      const SDVariable next = combine(where(each[0], each[1], carry[0]), each[2]);
      return Scanned{{next}, {next}};
    };
    const SDVariable start = squeeze(filled(0, old, 0, 1), 0);
    const SDVariable results =
        scan({start}, {keys != shifted(keys, 0, false, -1), old, factors}, step).outputs[0];
    return scatterUpdate(x, keys, movedAxes(results, 0, 1, axis), axis);
  });
}

}  // namespace

void registerScatter(OpRegistry& registry) {
  registerOps<ScatterAdd, ScatterUpdate, ScatterExtreme<true>, ScatterExtreme<false>>(registry);
}

}  // namespace detail

using namespace detail;

SDVariable scatterUpdate(const Argument& x, const Companion& indices, const Companion& updates, int axis) {
  return scatter<ScatterUpdate>("scatterUpdate", {x, indices, updates}, axis);
}

SDVariable scatterAdd(const Argument& x, const Companion& indices, const Companion& updates, int axis) {
  return scatter<ScatterAdd>("scatterAdd", {x, indices, updates}, axis);
}

SDVariable scatterMax(const Argument& x, const Companion& indices, const Companion& updates, int axis) {
  return scatter<ScatterExtreme<true>>("scatterMax", {x, indices, updates}, axis);
}

SDVariable scatterMin(const Argument& x, const Companion& indices, const Companion& updates, int axis) {
  return scatter<ScatterExtreme<false>>("scatterMin", {x, indices, updates}, axis);
}

SDVariable scatterMul(const Argument& x, const Companion& indices, const Companion& updates, int axis) {
  return scatterInTurn("scatterMul", {x, indices, updates}, axis, std::multiplies());
}

SDVariable scatterDiv(const Argument& x, const Companion& indices, const Companion& updates, int axis) {
  return scatterInTurn("scatterDiv", {x, indices, updates}, axis, std::divides());
}

}  // namespace dodiff
