#include <algorithm>

#include "dodiff/ops/indexing.hpp"

#include "autodiff/prepared_op.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/array/strides.hpp"
#include "linalg/threads/tasks.hpp"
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
  Kernel prepareKernel(const KernelRequest& request) const override {
    const AxisSplit x(request.inputs[0].shape, axis_);
    const std::int64_t count = request.inputs[1].shape.elementCount();
    const Tasks tasks(x.inner == 0 ? 0 : x.outer * count, grainFor(x.inner + 8));
    return dispatch(request.inputs[0].dataType, [&, read = IndexReader(*this, 1)]<class T>() {
      const auto run = [=](const Buffers& buffers) {
        auto* places = static_cast<std::int64_t*>(buffers.scratch);
        for (std::int64_t i = 0; i < count; ++i) places[i] = read(buffers.inputs[1], i, x.length);
        tasks.run([&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t row = begin, block = begin / count, i = begin % count; row < end; ++row) {
            const T* from = buffers.input<T>(0) + (block * x.length + places[i]) * x.inner;
            T* to = buffers.output<T>() + row * x.inner;
            *to = *from;
            if (x.inner > 1) std::copy_n(from, x.inner, to);  // a call, which single elements are spared
            if (++i == count) std::tie(i, block) = std::pair(0, block + 1);
          }
        });
      };
      return Kernel{.run = run, .scratchBytes = count * sizeof(std::int64_t), .canFail = true};
    });
  }

  int axis_ = attribute<int>("axis");
};

}  // namespace

void registerGather(OpRegistry& registry) { registerOps<Gather>(registry); }

}  // namespace detail

using namespace detail;

SDVariable gather(const Argument& x, const SDVariable& indices, int axis) {
  return build("gather", x, [&] { return addNode<Gather>({x, indices}, {{"axis", axis}}); });
}

}  // namespace dodiff
