// Binary search, and the linear interpolation that is made of it.

#include <algorithm>
#include <cmath>

#include "dodiff/ops/indexing.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/shape.hpp"

#include "autodiff/prepared_op.hpp"
#include "autodiff/program/c_code.hpp"
#include "autodiff/rule_ops.hpp"
#include "linalg/threads/tasks.hpp"
#include "reduce/order.hpp"
#include "registry.hpp"

namespace dodiff {
namespace detail {
namespace {

constexpr const char* searchInC = R"(
for (ptrdiff_t row = 0; row < rows; ++row) {
  const $T* line = in0 + row * length;
  for (ptrdiff_t i = 1; i < checked; ++i) {
    if (@less(line[i], line[i - 1])) return $UNMET_REQUIREMENT;
  }
  for (ptrdiff_t i = row * count; i < (row + 1) * count; ++i) {
    ptrdiff_t low = 0;
    for (ptrdiff_t high = length; low < high;) {
      const ptrdiff_t middle = low + (high - low) / 2;
      if (isRight ? @less(in1[i], line[middle]) : !@less(line[middle], in1[i])) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    out0[i] = low;
  }
})";

/// The first element that comes before its neighbour in a row of `length`, or else -1.
template <class T>
std::int64_t firstOutOfOrder(const T* sorted, std::int64_t rows, std::int64_t length) {
  for (const T* line = sorted; line < sorted + rows * length; line += length) {
    if (const T* stop = std::is_sorted_until(line, line + length, sortsBefore); stop != line + length)
      return stop - sorted;
  }
  return -1;
}

class SearchSorted final : public PreparedOp<SearchSorted> {
 public:
  static constexpr std::string_view name = "search_sorted";
  static constexpr int arity = 2;
  using PreparedOp::PreparedOp;

  Types calculateOutputTypes(InputTypes inputs) const override {
    const Input sorted(*this, inputs, 0);
    const Input values(*this, inputs, 1, "values");
    sorted.requireType(types::real);
    sorted.requireRankAtLeast(1);
    values.requireSameTypeAs(sorted);
    if (const int rank = sorted.shape.rank(); rank > 1) {
      values.requireRank(rank);
      values.requireShape(withSize(sorted.shape, rank - 1, values.shape[-1]));
    }
    return {{DataType::Int64, values.shape}};
  }

 private:
  SDVariables batched(const Batching& batching) const override {
    if (batching.rank(0) > 1) return batching.stackedAlike();
    if (!batching.isBatched(0)) return batching.again({batching[0], batching[1]});
    const SDVariable values = batching.stacked(1);
    return {reshapeLike(batching.again({batching[0], mergeAxes(values, 1, batching.rank(1))})[0], values)};
  }

  Kernel prepareKernel(const KernelRequest& request) const override {
    const AxisSplit lines(request.inputs[0].shape, -1);
    const std::int64_t all = request.outputs[0].shape.elementCount();
    const std::int64_t count = lines.outer == 0 ? 0 : all / lines.outer;
    return dispatch<types::real>(request.inputs[0].dataType, [&, rows = lines.outer,
                                                              length = lines.length]<class T>() {
      const NDArray* known = request.constants[0];
      const bool checks = known == nullptr || firstOutOfOrder(known->values<T>().data(), rows, length) >= 0;
      const Tasks tasks(all, grainFor(64));
      const auto run = [=, this](const Buffers& buffers) {
        const T* sorted = buffers.input<T>(0);
        if (const std::int64_t place = checks ? firstOutOfOrder(sorted, rows, length) : -1; place >= 0)
          fail("{} must ascend, but its element {} is less than the one before", Input(arg()), place);
        tasks.run([&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t i = begin; i < end; ++i) {
            const T* line = sorted + i / count * length;
            const T value = buffers.input<T>(1)[i];
            buffers.output<std::int64_t>()[i] =
                (right_ ? std::upper_bound(line, line + length, value, sortsBefore)
                        : std::lower_bound(line, line + length, value, sortsBefore)) -
                line;
          }
        });
      };
      const auto inC = [=, this] {
        return CCode{.type = dataTypeOf<T>(),
                     .text = searchInC,
                     .sizes = {{"rows", rows},
                               {"length", length},
                               {"count", count},
                               {"checked", checks ? length : 0},
                               {"isRight", right_}}};
      };
      return Kernel{.run = run, .canFail = checks, .inC = inC};
    });
  }

  bool right_ = attribute<bool>("right");
};

SDVariable interpolated(In x, In xs, In ys) {
  const Input points(xs, "xs");
  const Input values(ys, "ys");
  Input(x).requireType(types::floating);
  points.requireSameTypeAs(Input(x));
  values.requireSameTypeAs(points);
  points.requireRank(1);
  values.requireRankAtLeast(1);
  if (points.shape[0] == 0 || !mayEqual(points.shape[0], values.shape[0]))
    fail("{} {} and {} {} must have the same number of points, and at least one", points, points.shape,
         values, values.shape);

  const SDVariable above = searchSorted(xs, x, {.right = true});
  const SDVariable last = sizeAt(requireShapeOf(xs, likeAxes({{ys, 0}}), "xs"), 0) - 1;
  const SDVariable low = maximum(above - 1, 0);
  const SDVariable high = minimum(above, last);
  const SDVariable left = xs[low];
  const SDVariable right = xs[high];
  // In halves where the width overflows. Beside a point at -inf, the other one counts alone.
  const SDVariable scale = where(isInf(right - left), scalarLike(x, 0.5), 1);
  const SDVariable between = (x * scale - left * scale) / (right * scale - left * scale);
  const SDVariable inner =
      where(logicalAnd(isInf(left), isFinite(right)), cast(x > left, x.dataType()), between);
  SDVariable share = where(isNaN(x), x, where(low == high, 0, inner));
  for (int axis = 1; axis < values.shape.rank(); ++axis) share = expandDims(share, -1);
  // On a point, its neighbour does not count, whatever that holds.
  const SDVariable start = ys[low];
  const SDVariable end = ys[high];
  const SDVariable rise = end - start;
  return where(isNaN(share), share,
               where(isFinite(rise), start + share * rise, chain(1 - share, start) + chain(share, end)));
}

}  // namespace

void registerSearch(OpRegistry& registry) { registerOps<SearchSorted>(registry); }

}  // namespace detail

using namespace detail;

SDVariable searchSorted(const Companion& sorted, const Companion& values, const SearchAttrs& attrs) {
  return buildOn<2>("searchSorted", {sorted, values}, [&](In lines, In sought) {
    return addNode<SearchSorted>({lines, sought}, {{"right", attrs.right}});
  });
}

SDVariable interpolate(const Companion& x, const Companion& xs, const Companion& ys) {
  return buildOn<3>("interpolate", {x, xs, ys}, interpolated);
}

}  // namespace dodiff
