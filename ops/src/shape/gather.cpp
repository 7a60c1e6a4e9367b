#include "dodiff/ops/indexing.hpp"

#include "autodiff/prepared_op.hpp"
#include "autodiff/rule_ops.hpp"
#include "ops/shape_ops.hpp"
#include "registry.hpp"
#include "shape/indices.hpp"

namespace dodiff {
namespace detail {
namespace {

class Gather final : public PreparedOp<Gather> {
 public:
  static constexpr std::string_view name = "gather";
  static constexpr int arity = 2;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input x(*this, inputs, 0);
    return {{x.dataType, gatheredShape(x, Input(*this, inputs, 1, "indices"), axis_)}};
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {scatterAdd(zerosLike(arg(0)), arg(1), gradientAt(gradients, 0), axis_), {}};
  }

 private:
  SDVariables batched(const Batching& batching) const override {
    const int axis = normalizeAxis(axis_, batching.rank(0));
    if (!batching.isBatched(1)) return {gather(batching[0], batching[1], axis + 1)};
    if (!batching.isBatched(0)) return {movedAxes(gather(batching[0], batching[1], axis), axis, 1, 0)};
    const RowsOfEntries all(batching, axis);
    return {movedAxes(gather(all.rows, all.indices, 0), 1 + batching.rank(1), axis, 1)};
  }

  OpTraits plannerTraits() const override { return {.selects = true}; }

  Kernel prepareKernel(const KernelRequest& request) const override {
    return {.step = stepOf(gatherStepOf(*this, request, axis_))};
  }

  int axis_ = attribute<int>("axis");
};

}  // namespace

void registerGather(OpRegistry& registry) { registerOps<Gather>(registry); }

}  // namespace detail

using namespace detail;

SDVariable gather(const Companion& x, const Companion& indices, int axis) {
  return buildOn<2>("gather", {x, indices},
                    [&](In table, In places) { return addNode<Gather>({table, places}, {{"axis", axis}}); });
}

}  // namespace dodiff
