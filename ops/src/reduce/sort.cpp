// Sorting: the order is one op, and the values are a gather by it.

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/prepared_op.hpp"
#include "autodiff/program/c_code.hpp"
#include "linalg/threads/tasks.hpp"
#include "reduce/order.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

/// How many places orderLine needs.
std::int64_t roomFor(std::int64_t length, std::int64_t count) { return std::min(length, 2 * count + 64); }

/// The first place from `begin` on whose value might come before the bound, or else `end`.
template <class T>
std::int64_t nextCandidate(const T* line, std::int64_t step, std::int64_t begin, std::int64_t end, T bound,
                           bool descending) {
  const auto isAfter = [=](T value) { return descending ? value <= bound : value >= bound; };
  constexpr std::int64_t block = 64;  // which the compiler tests by SIMD
  while (step == 1 && begin + block <= end &&
         std::count_if(line + begin, line + begin + block, isAfter) == block)
    begin += block;
  while (begin < end && isAfter(line[begin * step])) ++begin;
  return begin;
}

/// Puts the first `count` places of a strided line in order. Ties go by place, which needs no stable sort,
/// and so no allocation. Whenever its room is full it keeps the best, and the last of those bounds the rest.
template <class T>
void orderLine(const T* line, const AxisSplit& x, bool descending, std::int64_t count, std::int64_t* places) {
  const auto before = [&](std::int64_t i, std::int64_t j) {
    const T a = line[(descending ? j : i) * x.inner];
    const T b = line[(descending ? i : j) * x.inner];
    return sortsBefore(a, b) || (i < j && !sortsBefore(b, a));
  };
  const std::int64_t room = roomFor(x.length, count);
  std::int64_t held = room;
  std::iota(places, places + held, std::int64_t{0});
  for (std::int64_t next = room; next < x.length;) {
    std::nth_element(places, places + count, places + held, before);
    const T bound = line[places[count] * x.inner];
    for (held = count; held < room && next < x.length; ++next) {
      next = nextCandidate(line, x.inner, next, x.length, bound, descending);
      if (next < x.length) places[held++] = next;
    }
  }
  std::nth_element(places, places + count, places + held, before);
  std::sort(places, places + count, before);
}

constexpr const char* heapInC = R"(
static bool @before(const $T* line, ptrdiff_t step, int64_t i, int64_t j) {
  const $T a = line[$left * step], b = line[$right * step];
  return @less(a, b) || (i < j && !@less(b, a));
}

/* Sinks a place in a heap whose root comes first in the order. */
static void @sink(const $T* line, ptrdiff_t step, int64_t* heap, ptrdiff_t size, ptrdiff_t at) {
  const int64_t place = heap[at];
  for (ptrdiff_t child = 2 * at + 1; child < size; at = child, child = 2 * at + 1) {
    if (child + 1 < size && @before(line, step, heap[child + 1], heap[child])) ++child;
    if (@before(line, step, place, heap[child])) break;
    heap[at] = heap[child];
  }
  heap[at] = place;
})";

/// The same order by heapsort, which does not recurse.
CCode orderLinesInC(DataType type, const AxisSplit& x, bool descending, std::int64_t count) {
  constexpr const char* text = R"(
for (ptrdiff_t block = 0; block < outer; ++block) {
  for (ptrdiff_t j = 0; j < inner; ++j) {
    const $T* line = in0 + block * length * inner + j;
    for (ptrdiff_t i = 0; i < length; ++i) heap[i] = i;
    for (ptrdiff_t i = length / 2; i-- > 0;) @sink(line, inner, heap, length, i);
    for (ptrdiff_t i = 0; i < count; ++i) {
      out0[(block * count + i) * inner + j] = heap[0];
      heap[0] = heap[length - 1 - i];
      @sink(line, inner, heap, length - 1 - i, 0);
    }
  }
})";
  return {.type = type,
          .text = text,
          .sizes = {{"outer", x.outer}, {"length", x.length}, {"inner", x.inner}, {"count", count}},
          .words = {{"left", descending ? "j" : "i"}, {"right", descending ? "i" : "j"}},
          .scratch = {{"heap", "int64_t", x.length}},
          .helpers = heapInC};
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
    const DataType type = request.inputs[0].dataType;
    Kernel kernel = dispatch<types::real>(type, [&]<class T>() {
      const std::int64_t room = roomFor(x.length, count);
      const Tasks tasks(count == 0 ? 0 : x.outer * x.inner, grainFor(x.length + 32 * count));
      const auto run = [=, descending = descending_](const Buffers& buffers) {
        tasks.run([&](std::int64_t begin, std::int64_t end) {
          std::int64_t* places = static_cast<std::int64_t*>(buffers.scratch) + tasks.indexOf(begin) * room;
          for (std::int64_t line = begin; line < end; ++line) {
            const auto [block, j] = std::div(line, x.inner);
            orderLine(buffers.input<T>(0) + block * x.length * x.inner + j, x, descending, count, places);
            for (std::int64_t i = 0; i < count; ++i)
              buffers.output<std::int64_t>()[(block * count + i) * x.inner + j] = places[i];
          }
        });
      };
      return Kernel{.run = run, .scratchBytes = tasks.count() * room * sizeof(std::int64_t)};
    });
    kernel.inC = [=, this] { return orderLinesInC(type, x, descending_, count); };
    return kernel;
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
