#include <cmath>
#include <optional>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/prepared_op.hpp"
#include "autodiff/program/c_code.hpp"
#include "linalg/threads/tasks.hpp"
#include "reduce/reduction.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

constexpr TypeSet orderedTypes = types::real | types::boolean;

template <bool Largest, class T>
std::int64_t findExtreme(const T* line, const AxisSplit& x) {
  std::int64_t best = 0;
  for (std::int64_t i = 1; i < x.length && !std::isnan(line[best * x.inner]); ++i) {
    const T candidate = line[i * x.inner];
    if (std::isnan(candidate) ||
        (Largest ? candidate > line[best * x.inner] : candidate < line[best * x.inner]))
      best = i;
  }
  return best;
}

std::function<CCode()> findExtremesInC(DataType type, const AxisSplit& x, bool largest) {
  constexpr const char* text = R"(
for (ptrdiff_t block = 0; block < outer; ++block) {
  for (ptrdiff_t j = 0; j < inner; ++j) {
    const $T* line = in0 + block * length * inner + j;
    ptrdiff_t best = 0;
    for (ptrdiff_t i = 1; i < length && !isnan((double)line[best * inner]); ++i) {
      if (isnan((double)line[i * inner]) || line[i * inner] $beats line[best * inner]) best = i;
    }
    out0[block * inner + j] = best;
  }
})";
  return [=] {
    return CCode{.type = type,
                 .text = text,
                 .sizes = {{"outer", x.outer}, {"length", x.length}, {"inner", x.inner}},
                 .words = {{"beats", largest ? ">" : "<"}}};
  };
}

template <bool Largest>
class ArgExtreme final : public PreparedOp<ArgExtreme<Largest>> {
 public:
  static constexpr std::string_view name = Largest ? "argmax" : "argmin";
  static constexpr int arity = 1;
  using PreparedOp<ArgExtreme>::PreparedOp;

  /// Without an axis, in the flattened array.
  static SDVariable of(const Argument& x, std::optional<int> axis, const ReduceAttrs& attrs = {}) {
    return build(name, x, [&] {
      return addNode<ArgExtreme>({axis ? SDVariable(x) : reshape(x, {-1})},
                                 {{"axis", axis.value_or(0)}, {"keepDims", attrs.keepDims}});
    });
  }

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input x(*this, inputs, 0);
    x.requireType(orderedTypes);
    if (x.shape[x.axis(axis_)] == 0)
      fail("{} has shape {}, and an empty axis has no element to choose", x, x.shape);
    return {{DataType::Int64, Reduction{axis_, this->template attribute<bool>("keepDims")}.shapeOf(x)}};
  }

 private:
  SDVariables batched(const Batching& batching) const override { return batching.stackedAlike("axis"); }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const AxisSplit x(request.inputs[0].shape, axis_);
    const Tasks tasks(x.outer * x.inner, grainFor(x.length));
    Kernel kernel = dispatch<orderedTypes>(request.inputs[0].dataType, [&]<class T>() {
      return Kernel{[x, tasks](const Buffers& buffers) {
        tasks.run([&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t line = begin; line < end; ++line) {
            const T* first = buffers.input<T>(0) + line / x.inner * x.length * x.inner + line % x.inner;
            buffers.output<std::int64_t>()[line] = findExtreme<Largest>(first, x);
          }
        });
      }};
    });
    kernel.inC = findExtremesInC(request.inputs[0].dataType, x, Largest);
    return kernel;
  }

  int axis_ = this->template attribute<int>("axis");
};

using Argmax = ArgExtreme<true>;
using Argmin = ArgExtreme<false>;

}  // namespace

void registerArgmax(OpRegistry& registry) { registerOps<Argmax, Argmin>(registry); }

}  // namespace detail

using namespace detail;

SDVariable argmax(const Argument& x) { return Argmax::of(x, std::nullopt); }
SDVariable argmax(const Argument& x, int axis, const ReduceAttrs& attrs) {
  return Argmax::of(x, axis, attrs);
}
SDVariable argmin(const Argument& x) { return Argmin::of(x, std::nullopt); }
SDVariable argmin(const Argument& x, int axis, const ReduceAttrs& attrs) {
  return Argmin::of(x, axis, attrs);
}

}  // namespace dodiff
