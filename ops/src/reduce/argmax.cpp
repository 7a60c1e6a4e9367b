#include <cmath>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/built_in_op.hpp"
#include "linalg/array_access.hpp"
#include "linalg/tasks.hpp"
#include "reduce/reduction.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

/// Finds the results from `begin` up to `end`.
template <class T>
void findLargest(const void* in, const AxisSplit& split, std::int64_t begin, std::int64_t end, void* out) {
  for (std::int64_t line = begin; line < end; ++line) {
    const T* x =
        static_cast<const T*>(in) + line / split.inner * split.length * split.inner + line % split.inner;
    std::int64_t best = 0;
    for (std::int64_t i = 1; i < split.length && !std::isnan(x[best * split.inner]); ++i) {
      if (!(x[i * split.inner] <= x[best * split.inner])) best = i;
    }
    static_cast<std::int64_t*>(out)[line] = best;
  }
}

constexpr TypeSet orderedTypes = types::real | types::boolean;

auto loopFor(DataType type) {
  return dispatch<orderedTypes>(type, []<class T>() { return &findLargest<T>; });
}

class Argmax final : public BuiltInOp<Argmax> {
 public:
  static constexpr std::string_view name = "argmax";
  static constexpr int arity = 1;
  using BuiltInOp::BuiltInOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input x(*this, inputs, 0);
    x.requireType(orderedTypes);
    if (x.shape[x.axis(axis_)] == 0)
      fail("{} has shape {}, and an empty axis has no largest element", x, x.shape);
    return {{DataType::Int64, Reduction{axis_, attribute<bool>("keepDims")}.shapeOf(x)}};
  }

  void forward(InputArrays inputs, OutputArrays outputs) const override {
    loopFor(inputs[0].dataType())(rawData(inputs[0]), {inputs[0].shape(), axis_}, 0,
                                  outputs[0].elementCount(), writableData(outputs[0]));
  }

 private:
  Kernel prepareKernel(const KernelRequest& request) const override {
    const AxisSplit split(request.inputs[0].shape, axis_);
    const Tasks tasks(split.outer * split.inner, grainFor(split.length));
    return {[split, tasks, loop = loopFor(request.inputs[0].dataType)](const Buffers& buffers) {
      tasks.run([&](std::int64_t begin, std::int64_t end) {
        loop(buffers.inputs[0], split, begin, end, buffers.outputs[0]);
      });
    }};
  }

  int axis_ = attribute<int>("axis");
};

}  // namespace

void registerArgmax(OpRegistry& registry) { registerOps<Argmax>(registry); }

}  // namespace detail

using namespace detail;

SDVariable argmax(const Argument& x) {
  return build("argmax", x, [&] { return argmax(reshape(x, {-1}), 0); });
}

SDVariable argmax(const Argument& x, int axis, const ReduceAttrs& attrs) {
  return build("argmax", x,
               [&] { return addNode<Argmax>({x}, {{"axis", axis}, {"keepDims", attrs.keepDims}}); });
}

}  // namespace dodiff
