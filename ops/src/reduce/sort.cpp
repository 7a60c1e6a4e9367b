// Sorting: the order is one op, and the values are a gather by it.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/prepared_op.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

/// Puts the first `count` places of a strided line in order. Ties go by place, which needs no stable sort,
/// and so no allocation.
template <class T>
void orderLine(const T* line, const AxisSplit& x, bool descending, std::int64_t count, std::int64_t* places) {
  const auto less = [](T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  const auto before = [&](std::int64_t i, std::int64_t j) {
    const T a = line[(descending ? j : i) * x.inner];
    const T b = line[(descending ? i : j) * x.inner];
    return less(a, b) || (i < j && !less(b, a));
  };
  std::iota(places, places + x.length, std::int64_t{0});
  std::nth_element(places, places + count, places + x.length, before);
  std::sort(places, places + count, before);
}

/// With a "count", only so many of the first.
class Argsort final : public PreparedOp<Argsort> {
 public:
  static constexpr std::string_view name = "argsort";
  static constexpr int arity = 1;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input x(*this, inputs, 0);
    x.requireType(types::real);
    const int axis = x.axis(axis_);
    if (!hasAttribute("count")) return {{DataType::Int64, x.shape}};
    const auto count = attribute<std::int64_t>("count");
    if (count < 0 || (x.shape[axis] != unknownSize && count > x.shape[axis])) {
      fail("{} has shape {}, so k cannot be {} along axis {}", x, x.shape, count, axis_);
    }
    return {{DataType::Int64, withSize(x.shape, axis, count)}};
  }

 private:
  SDVariables batched(const Batching& batching) const override { return batching.stackedAlike("axis"); }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const AxisSplit x(request.inputs[0].shape, axis_);
    const std::int64_t count = request.outputs[0].shape[axis_];
    return dispatch<types::real>(request.inputs[0].dataType, [&]<class T>() {
      const auto run = [x, count, descending = descending_](const Buffers& buffers) {
        auto* places = static_cast<std::int64_t*>(buffers.scratch);
        for (std::int64_t block = 0; block < x.outer; ++block) {
          for (std::int64_t j = 0; j < x.inner; ++j) {
            orderLine(buffers.input<T>(0) + block * x.length * x.inner + j, x, descending, count, places);
            for (std::int64_t i = 0; i < count; ++i)
              buffers.output<std::int64_t>()[(block * count + i) * x.inner + j] = places[i];
          }
        }
      };
      return Kernel{.run = run, .scratchBytes = x.length * sizeof(std::int64_t)};
    });
  }

  int axis_ = attribute<int>("axis");
  bool descending_ = attribute<bool>("descending");
};

}  // namespace

void registerSort(OpRegistry& registry) { registerOps<Argsort>(registry); }

}  // namespace detail

using namespace detail;

SDVariable argsort(const Argument& x, int axis, const SortAttrs& attrs) {
  return build("argsort", x,
               [&] { return addNode<Argsort>({x}, {{"axis", axis}, {"descending", attrs.descending}}); });
}

SDVariable sort(const Argument& x, int axis, const SortAttrs& attrs) {
  return build("sort", x, [&] { return gatherElements(x, argsort(x, axis, attrs), axis); });
}

TopK topK(const Argument& x, std::int64_t k, int axis) {
  return build("topK", x, [&] {
    const SDVariable indices = addNode<Argsort>({x}, {{"axis", axis}, {"descending", true}, {"count", k}});
    return TopK{gatherElements(x, indices, axis), indices};
  });
}

}  // namespace dodiff
