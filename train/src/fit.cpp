#include "dodiff/train/fit.hpp"

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "linalg/array_access.hpp"
#include "seeds.hpp"
#include "trainer.hpp"

namespace dodiff {

using namespace detail;

namespace {

SDVariable totalLoss(const Graph& graph, const SDVariable& given) {
  const SDVariables losses = given ? SDVariables{given} : graph.losses;
  if (losses.empty()) fail("there is no loss; set the config's, or call setLossVariables");
  SDVariable total;
  for (const SDVariable& loss : losses) {
    graph.member(loss);
    Input(loss, "loss").requireType(types::floating);
    const SDVariable own = loss.shape().rank() == 0 ? loss : sum(loss);
    total = total ? total + own : own;
  }
  return total;
}

}  // namespace

History fit(SameDiff& sd, const DataSet& data, const TrainingConfig& config, std::source_location location) {
  const CallSite site{"fit", location};
  Graph& graph = Access::graph(sd);
  const auto trainer = build(
      site, graph, [&] { return std::make_unique<Trainer>(totalLoss(graph, config.loss), data, config); });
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
