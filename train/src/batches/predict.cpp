#include <algorithm>

#include "dodiff/ops/shape.hpp"
#include "dodiff/train/fit.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "batches/batch_loader.hpp"
#include "batches/batch_plans.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/errors/error_context.hpp"
#include "seeds.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// With each axis but the first at least as long as that of `other`.
NDArray padded(const NDArray& array, const Shape& other, const Scalar& value) {
  std::vector<PadWidth> widths(other.rank());
  for (int axis = 1; axis < other.rank(); ++axis)
    widths[axis].after = std::max<std::int64_t>(other[axis] - array.shape()[axis], 0);
  if (std::ranges::max(widths, {}, &PadWidth::after).after == 0) return array;
  SameDiff sd;
  return pad(sd.placeHolder("x", array.dataType(), array.shape()), widths, {.value = value})
      .eval({{"x", array}});
}

}  // namespace

NDArray predict(const Argument& y, const DataSet& data, const PredictOptions& options) {
  const auto compute = [&] {
    Input(y).requireRankAtLeast(1);
    BatchLoader loader({data, options.batchSize});
    const Batches& batches = loader.batches();
    BatchPlans plans(y.sameDiff(), {.feeds = options.feeds, .outputs = {y}});
    NDArray all;
    for (std::int64_t batch = 0, done = 0; batch < batches.count(); done += batches.sizeOf(batch++)) {
      NDArray part =
          during([&] { return fmt::format("batch {}", batch + 1); },
                 [&] {
                   loader.load(batch, [](std::int64_t i) { return derivedSeed(0, "prediction", i); });
                   Plan& plan = plans.planFor(loader.arraysOf(0));
                   plan.run();
                   return plan.output(0);
                 });
      if (batch == 0) all = NDArray::zeros(withSize(part.shape(), 0, batches.examples()), part.dataType());
      if (options.padWith) {
        all = padded(all, part.shape(), *options.padWith);
        part = padded(part, all.shape(), *options.padWith);
      }
      const NDArray rows = all.rows(done, done + batches.sizeOf(batch));
      if (part.shape() != rows.shape()) {
        fail("{} has shape {} for batch {}, where {} is needed{}", Input(y), part.shape(), batch + 1,
             rows.shape(), part.shape()[0] == rows.shape()[0] ? "; set padWith" : "");
      }
      copyValues(part, rows);
    }
    return all;
  };
  return located({"predict", y.location()}, compute, Inner::Keep);
}

}  // namespace dodiff
