#include "dodiff/train/fit.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "linalg/array_access.hpp"
#include "seeds.hpp"
#include "trainer.hpp"

namespace dodiff {

using namespace detail;

History fit(SameDiff& sd, const DataSet& data, const TrainingConfig& config, std::source_location location) {
  const CallSite site{"fit", location};
  const auto trainer =
      build(site, Access::graph(sd), [&] { return std::make_unique<Trainer>(sd, data, config); });
  return located(site, [&] { return trainer->run(); }, Inner::Keep);
}

NDArray predict(const Argument& y, const DataSet& data, const PredictOptions& options) {
  const auto compute = [&] {
    Input(y).requireRankAtLeast(1);
    Batches batches(data, options.batchSize);
    BatchPlans plans(y.sameDiff(), {.feeds = options.feeds, .outputs = {y}});
    NDArray all;
    for (std::int64_t batch = 0, done = 0; batch < batches.count(); done += batches.sizeOf(batch++)) {
      Plan& plan = plans.planFor(batches.read(batch, derivedSeed(0, "prediction", batch)));
      plan.run();
      const NDArray part = plan.output(0);
      if (batch == 0) all = allocateArray(withSize(part.shape(), 0, batches.examples()), part.dataType());
      const NDArray rows = all.rows(done, done + batches.sizeOf(batch));
      if (part.shape() != rows.shape())
        fail("{} has shape {} for batch {}, where {} is needed", Input(y), part.shape(), batch + 1,
             rows.shape());
      copyValues(part, rows);
    }
    return all;
  };
  return located({"predict", y.location()}, compute, Inner::Keep);
}

}  // namespace dodiff
