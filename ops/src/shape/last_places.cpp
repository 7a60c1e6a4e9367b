#include "ops/last_places.hpp"

#include "autodiff/prepared_op.hpp"
#include "autodiff/program/c_code.hpp"
#include "autodiff/program/indexed_steps.hpp"
#include "autodiff/program/row_slots.hpp"
#include "registry.hpp"

namespace dodiff::detail {
namespace {

constexpr const char* lastPlacesInC = R"(
for (ptrdiff_t first = 0; first < total; first += count) {
  for (ptrdiff_t i = 0; i < count; ++i) {
    const ptrdiff_t row = @index(in0[first + i], length);
    if (row < 0) return $BAD_INDEX;
    last[row] = i;
  }
  for (ptrdiff_t i = 0; i < count; ++i) out0[first + i] = last[@index(in0[first + i], length)];
})";

/// Each line along the indices' last axis is a list of its own.
class LastPlaces final : public PreparedOp<LastPlaces> {
 public:
  static constexpr std::string_view name = "last_places";
  static constexpr int arity = 2;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input indices(*this, inputs, 0, "indices");
    indices.requireType(types::index);
    indices.requireRankAtLeast(1);
    Input(*this, inputs, 1).axis(axis_);
    return {{DataType::Int64, indices.shape}};
  }

 private:
  SDVariables batched(const Batching& batching) const override {
    return batching.again({batching.stacked(0), batching.entryLike(1)});
  }

  OpTraits plannerTraits() const override { return {.shapeOnly = ArgSet::only(1)}; }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const std::int64_t total = request.inputs[0].shape.elementCount();
    const std::int64_t count = request.inputs[0].shape[-1];
    const std::int64_t length = request.inputs[1].shape[axis_];
    const auto run = [=, read = IndexReader(*this, 0)](const Buffers& buffers) {
      RowSlots slots(length, count);
      Workspace space(buffers.scratch);
      slots.layOut(space);
      auto* last = space.take<std::int64_t>(slots.count());
      for (std::int64_t first = 0; first < total; first += count) {
        std::int64_t* out = buffers.output<std::int64_t>() + first;
        slots.clear();
        for (std::int64_t i = 0; i < count; ++i) {
          out[i] = slots.slotOf(read(buffers.inputs[0], first + i, length));
          last[out[i]] = i;
        }
        for (std::int64_t i = 0; i < count; ++i) out[i] = last[out[i]];
      }
    };
    RowSlots slots(length, count);
    Workspace counted;
    slots.layOut(counted);
    counted.take<std::int64_t>(slots.count());
    const auto inC = [=] {
      return CCode{.type = DataType::Int64,
                   .text = lastPlacesInC,
                   .sizes = {{"total", total}, {"count", count}, {"length", length}},
                   .scratch = {{"last", "int64_t", length}}};
    };
    return {.run = run, .scratchBytes = counted.bytes(), .canFail = true, .inC = inC};
  }

  int axis_ = attribute<int>("axis");
};

}  // namespace

SDVariable lastPlaces(const SDVariable& indices, const SDVariable& like, int axis) {
  return addNode<LastPlaces>({indices, like}, {{"axis", axis}});
}

void registerLastPlaces(OpRegistry& registry) { registerOps<LastPlaces>(registry); }

}  // namespace dodiff::detail
