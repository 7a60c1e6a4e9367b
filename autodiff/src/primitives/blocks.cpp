// Cutting an array's rows into blocks, and joining them again: each is the other's gradient.

#include <algorithm>

#include "autodiff/prepared_op.hpp"
#include "autodiff/program/array_steps.hpp"
#include "autodiff/rule_ops.hpp"
#include "graph/body.hpp"
#include "linalg/array/array_access.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

std::int64_t blockCount(std::int64_t rows, std::int64_t size) {
  if (size == 0) fail("a block cannot be empty");
  return rows == unknownSize || size == unknownSize ? unknownSize : ceilDivide(rows, size);
}

/// Either way, the elements keep their order, and only the padding at the end comes or goes.
template <class Op>
class Reblocking : public PreparedOp<Op> {
 public:
  static constexpr int arity = 2;
  using PreparedOp<Op>::PreparedOp;

 private:
  SDVariables batched(const Batching& batching) const final {
    const SDVariable x = movedAxes(batching[0], 0, 1, Op::takenAxes);
    return {movedAxes(batching.again({x, batching.entryLike(1)}).front(), 3 - Op::takenAxes, 1, 0)};
  }

  OpTraits plannerTraits() const final { return {.shapeOnly = ArgSet::only(1)}; }

  Kernel prepareKernel(const KernelRequest& request) const final {
    const auto& [type, shape] = request.outputs[0];
    const std::int64_t taken = request.inputs[0].shape.elementCount();
    const std::int64_t given = shape.elementCount();
    if (taken == given) return Kernel::view();
    const CopyStep::Part part{{type, {std::min(taken, given)}}, 0, {0, {1}}, 0, {0, {1}}};
    return {.step = stepOf(CopyStep{{part}, taken < given ? byteCount(shape, type) : 0})};
  }
};

class InBlocks final : public Reblocking<InBlocks> {
 public:
  static constexpr std::string_view name = "in_blocks";
  static constexpr int takenAxes = 1;
  using Reblocking::Reblocking;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input x(*this, inputs, 0);
    const Input like(*this, inputs, 1);
    x.requireRankAtLeast(1);
    like.requireRankAtLeast(2);
    const std::int64_t rows = x.shape[0];
    const std::int64_t size = std::min(like.shape[1], rows == 0 ? 1 : rows);  // open, if either is
    const std::vector blocks = {blockCount(rows, size), size};
    return {{x.dataType, joined(blocks, subShape(x.shape, 1, x.shape.rank()))}};
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {outOfBlocks(gradientAt(gradients, 0), arg()), {}};
  }
};

class OutOfBlocks final : public Reblocking<OutOfBlocks> {
 public:
  static constexpr std::string_view name = "out_of_blocks";
  static constexpr int takenAxes = 2;
  using Reblocking::Reblocking;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input x(*this, inputs, 0);
    const Input like(*this, inputs, 1);
    x.requireRankAtLeast(2);
    like.requireRankAtLeast(1);
    if (!mayEqual(x.shape[0], blockCount(like.shape[0], x.shape[1])))
      fail("{} has shape {}, which is not that of {} rows in blocks", x, x.shape, like.shape[0]);
    return {{x.dataType, joined(std::vector{like.shape[0]}, subShape(x.shape, 2, x.shape.rank()))}};
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {inBlocks(gradientAt(gradients, 0), arg()), {}};
  }
};

}  // namespace

SDVariable inBlocks(const SDVariable& x, const SDVariable& like) { return addNode<InBlocks>({x, like}); }

SDVariable outOfBlocks(const SDVariable& x, const SDVariable& like) {
  return addNode<OutOfBlocks>({x, like});
}

void registerBlocks(OpRegistry& registry) { registerOps<InBlocks, OutOfBlocks>(registry); }

}  // namespace dodiff::detail
