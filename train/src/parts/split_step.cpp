#include "parts/split_step.hpp"

#include "dodiff/autodiff/gradients.hpp"

#include "linalg/array/array_access.hpp"
#include "linalg/errors/fail.hpp"
#include "seeds.hpp"

namespace dodiff::detail::parts {

SplitStep::SplitStep(SameDiff& sd, const BatchSpec& spec, const Arrays& sample, std::int64_t examples,
                     Ranks* ranks, bool hasOnePart)
    : graph_(Access::graph(sd)),
      ranks_(ranks),
      leaves_(graph_),
      whole_(separated(spec, sample, examples, leaves_)),
      rounds_(roundsOf(spec, hasOnePart)) {
  auto result = rounds_.results.begin();
  for (SDVariable& figure : whole_.figures) figure = *result++;
  for (Update& update : whole_.updates) update.value = *result++;
  gradients_.assign(result, rounds_.results.end());

  const auto specFor = [&](const SDVariable& end) {
    return PlanSpec{.feeds = spec.feeds, .outputs = {end}, .training = spec.training};
  };
  for (const SDVariable& end : rounds_.ends) roundPlans_.emplace_back(sd, specFor(end));
  if (!rounds_.endOfAll.empty()) onePlan_.emplace(sd, specFor(rounds_.endOfAll));
}

Rounds SplitStep::roundsOf(const BatchSpec& spec, bool hasOnePart) {
  SDVariables wanted = whole_.figures;
  for (const Update& update : whole_.updates) wanted.push_back(update.value);
  const std::size_t begin = graph_.nodeCount();
  const SDVariables shares =
      spec.trained.empty() ? SDVariables() : dodiff::gradients(wanted.front(), spec.trained);
  const NodeRange sweep{begin, graph_.nodeCount()};
  for (std::size_t i = 0; i < shares.size(); ++i)
    wanted.push_back(summedGradient(shares[i], spec.trained[i], spec.isLazy));
  return {wanted, sweep, ranks_, hasOnePart};
}

const Arrays& SplitStep::totalsOf(BatchLoader& batch) {
  if (whole_.draws) key_ = copyOfValue(*graph_.runContext().runs).item<std::int64_t>();
  totals_ = {{leaves_.stepKey.name(), NDArray::scalar(key_)},
             {leaves_.examples.name(), NDArray::scalar(batch.examples())}};
  Collector& collector = *rounds_.collector;
  collector.startStep();
  if (!onePlan_ && roundPlans_.size() > 1) batch.keepParts();
  const auto runRound = [&](BatchPlans& plans) {
    for (std::size_t part = 0; part < batch.parts().size(); ++part) {
      collector.startPart(batch.parts()[part].count, !batch.isIdle(), part + 1 == batch.parts().size());
      run(plans, batch, part);
    }
    collector.complete();
    for (std::size_t total = 0; total < rounds_.placeHolders.size(); ++total) {
      const std::vector<NDArray>& value = collector.valueOf(total);
      for (std::size_t i = 0; i < value.size(); ++i)
        totals_[rounds_.placeHolders[total][i].name()] = value[i];
    }
  };
  if (onePlan_) {
    runRound(*onePlan_);
  } else {
    std::ranges::for_each(roundPlans_, runRound);
  }
  return totals_;
}

void SplitStep::run(BatchPlans& plans, BatchLoader& batch, std::size_t part) {
  const auto [first, count] = batch.parts()[part];
  Arrays feeds = batch.arraysOf(part);
  feeds.insert(totals_.begin(), totals_.end());
  feeds[leaves_.first.name()] = NDArray::scalar(first);
  feeds[leaves_.own.name()] = withoutData({count}, DataType::Bool);
  feeds[leaves_.all.name()] = withoutData({batch.examples()}, DataType::Bool);
  feeds[leaves_.partKey.name()] =
      NDArray::scalar(static_cast<std::int64_t>(derivedSeed(key_, "part", first)));
  plans.planFor(feeds).run();
  plans.release();
}

void SplitStep::countRun() const {
  if (whole_.draws) Access::handle(*graph_.runContext().runs).setArray(NDArray::scalar(key_ + 1));
}

void SplitStep::repeat(BatchLoader& batch) {
  rounds_.collector->ignorePart();
  for (BatchPlans& plans : roundPlans_) {
    std::string message;
    try {
      for (std::size_t part = 0; part < batch.parts().size(); ++part) run(plans, batch, part);
    } catch (const Error& error) {
      if (ranks_ == nullptr) throw;
      message = fmt::format("on rank {}, {}", ranks_->rank(), error.what());
    }
    if (ranks_ == nullptr) continue;
    for (const std::string& each : ranks_->gather({"look for a number that is not finite"}, message)) {
      if (!each.empty()) fail("{}", each);
    }
  }
}

}  // namespace dodiff::detail::parts
