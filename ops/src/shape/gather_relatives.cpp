// gatherElements, gatherNd and oneHot, which turn their indices into those of a plain gather, or compare
// them.

#include <utility>

#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/math.hpp"

#include "autodiff/prepared_op.hpp"
#include "autodiff/program/c_code.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/array/strides.hpp"
#include "ops/class_numbers.hpp"
#include "ops/shape_ops.hpp"
#include "registry.hpp"
#include "shape/indices.hpp"

namespace dodiff {
namespace detail {
namespace {

CCode elementOffsetsInC(const Runs& runs, std::int64_t stride, std::int64_t size) {
  constexpr const char* text = R"(
ptrdiff_t position = 0;
$open
  const ptrdiff_t index = @index(in0[position], size);
  if (index < 0) return $BAD_INDEX;
  out0[position++] = (int64_t)($place) + (int64_t)index * stride;
$close)";
  const CLoops loops(allDimensions(runs), 'i');
  return {.type = DataType::Int64,
          .text = text,
          .sizes = {{"stride", stride}, {"size", size}},
          .words = {{"open", loops.open()}, {"place", loops.offset(0)}, {"close", loops.close()}}};
}

CCode mergedIndicesInC(const Shape& sizes, std::int64_t count) {
  std::string text = "for (ptrdiff_t i = 0; i < count; ++i) {\nout0[i] = 0;\n";
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    text += fmt::format(
        "const ptrdiff_t index{0} = @index(in0[i * rank + {0}], {1});\n"
        "if (index{0} < 0) return $BAD_INDEX;\n"
        "out0[i] = out0[i] * {1} + index{0};\n",
        axis, sizes[axis]);
  }
  return {DataType::Int64, text + "}", {{"count", count}, {"rank", sizes.rank()}}};
}

/// From indices along one axis of the second argument, each at its own place, to offsets in all of it.
class ElementOffsets final : public PreparedOp<ElementOffsets> {
 public:
  static constexpr std::string_view name = "element_offsets";
  static constexpr int arity = 2;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input indices(*this, inputs, 0, "indices");
    const Input x(*this, inputs, 1);
    indices.requireType(types::index);
    indices.requireRank(x.shape.rank());
    for (const int axis : otherAxes(x.axis(axis_), x.shape.rank())) {
      if (x.shape[axis] != unknownSize && indices.shape[axis] > x.shape[axis]) {
        fail("{} {} is longer than {} {} along axis {}", indices, indices.shape, x, x.shape, axis);
      }
    }
    return {{DataType::Int64, indices.shape}};
  }

 private:
  SDVariables batched(const Batching& batching) const override {
    const SDVariable inAll = batching.stackedAlike("axis").front();
    const SDVariable each =
        termCount(cast(batching.entryLike(1), DataType::Bool), otherAxes({}, batching.rank(1)));
    return {inAll - spread(entryNumbers(inAll, 0) * each, inAll, Axes(0))};
  }

  OpTraits plannerTraits() const override { return {.shapeOnly = ArgSet::only(1)}; }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const Shape& shape = request.inputs[1].shape;
    Strides strides = contiguousStrides(shape);
    const std::int64_t stride = std::exchange(strides[normalizeAxis(axis_, shape.rank())], 0);
    const Runs runs(request.inputs[0].shape, {&strides, 1});
    const std::int64_t size = shape[axis_];
    const auto run = [runs, stride, size, read = IndexReader(*this, 0)](const Buffers& buffers) {
      std::int64_t position = 0;
      forEachPosition(runs.outer, [&](const Odometer& at) {
        for (std::int64_t i = 0; i < runs.run.size; ++i, ++position) {
          buffers.output<std::int64_t>()[position] =
              at.offset(0) + i * runs.run.strides[0] + read(buffers.inputs[0], position, size) * stride;
        }
      });
    };
    return {.run = run,
            .canFail = true,
            .inC = [=] { return elementOffsetsInC(runs, stride, size); },
            .scalesIndices = std::pair(stride, size)};
  }

  int axis_ = attribute<int>("axis");
};

/// From places on the first axes of the second argument to indices along those axes, merged.
class MergedIndices final : public PreparedOp<MergedIndices> {
 public:
  static constexpr std::string_view name = "merged_indices";
  static constexpr int arity = 2;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input indices(*this, inputs, 0, "indices");
    const Input x(*this, inputs, 1);
    indices.requireType(types::index);
    indices.requireRankAtLeast(1);
    if (indices.shape[-1] == unknownSize || indices.shape[-1] > x.shape.rank()) {
      fail("{} has shape {}, whose last size must be known, and at most the rank of {} {}", indices,
           indices.shape, x, x.shape);
    }
    return {{DataType::Int64, subShape(indices.shape, 0, indices.shape.rank() - 1)}};
  }

 private:
  SDVariables batched(const Batching& batching) const override {
    return batching.again({batching[0], batching.entryLike(1)});
  }

  OpTraits plannerTraits() const override { return {.shapeOnly = ArgSet::only(1)}; }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const Shape sizes = subShape(request.inputs[1].shape, 0, static_cast<int>(request.inputs[0].shape[-1]));
    const std::int64_t count = request.outputs[0].shape.elementCount();
    const auto run = [sizes, count, read = IndexReader(*this, 0)](const Buffers& buffers) {
      for (std::int64_t i = 0, position = 0; i < count; ++i) {
        std::int64_t merged = 0;
        for (const std::int64_t size : sizes)
          merged = merged * size + read(buffers.inputs[0], position++, size);
        buffers.output<std::int64_t>()[i] = merged;
      }
    };
    return {.run = run, .canFail = true, .inC = [=] { return mergedIndicesInC(sizes, count); }};
  }
};

}  // namespace

RowsOfEntries::RowsOfEntries(const Batching& batching, int axis)
    : byEntry(movedAxes(batching.stacked(0), axis + 1, 1, 1)), rows(mergeAxes(byEntry, 0, 2)) {
  // This checks each index and counts it from 0, so that with its offset none can reach another entry's rows.
  const SDVariable own = gather(iota(byEntry, 1), batching[1], 0);
  indices = own + spread(entryNumbers(own, 0) * termCount(cast(byEntry, DataType::Bool), 1), own, Axes(0));
}

void registerGatherRelatives(OpRegistry& registry) { registerOps<ElementOffsets, MergedIndices>(registry); }

}  // namespace detail

using namespace detail;

SDVariable gatherElements(const Argument& x, const Companion& indices, int axis) {
  return buildOn<2>("gatherElements", {x, indices}, [&](In, In places) {
    return gather(reshape(x, {-1}), addNode<ElementOffsets>({places, x}, {{"axis", axis}}));
  });
}

SDVariable gatherNd(const Argument& x, const Companion& indices) {
  return buildOn<2>("gatherNd", {x, indices}, [&](In, In places) {
    const SDVariable merged = addNode<MergedIndices>({places, x});
    return gather(mergeAxes(x, 0, static_cast<int>(places.shape()[-1])), merged);
  });
}

SDVariable oneHot(const Argument& indices, std::int64_t depth, DataType type) {
  return build("oneHot", indices, [&] {
    Input(indices, "indices").requireType(types::index);
    const SDVariable classes = iota(filled(0, expandDims(indices, 0), 0, depth), 0);
    return cast(expandDims(cast(classNumbers(indices, classes), DataType::Int64), -1) == classes, type);
  });
}

}  // namespace dodiff
