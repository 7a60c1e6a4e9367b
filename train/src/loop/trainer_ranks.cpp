// Keeping the Trainers of a cluster's ranks alike.

#include <algorithm>

#include "autodiff/fingerprint.hpp"
#include "io/files.hpp"
#include "io/listing.hpp"
#include "loop/trainer.hpp"
#include "train/meetings.hpp"

namespace dodiff::detail {
namespace {

/// Processors of two kinds may round differently, so the weights are also compared now and then.
constexpr std::int64_t stepsBetweenChecks = 1000;

std::vector<Fields> gatherFields(Ranks& ranks, const Meeting& meeting, const Fields& own) {
  Arrays arrays;
  own.addTo(arrays);
  std::vector<Fields> all;
  for (const Arrays& each : gatherArrays(ranks, meeting, arrays)) all.emplace_back(each);
  return all;
}

std::string checksumText(std::uint64_t checksum) { return fmt::format("checksum {:x}", checksum); }

std::uint64_t changesTo(const VariableList& leaves) {
  std::uint64_t changes = 0;
  for (const Variable* leaf : leaves) changes += leaf->version;
  return changes;
}

}  // namespace

std::int64_t Trainer::checksumOfShared() const {
  const auto lock = Access::graph(sd_).lock();
  Arrays values = config_.feeds;
  for (const Variable* leaf : shared_) values[leaf->name] = leaf->value;
  return crcOf(values);
}

void Trainer::requireRanksAlike() {
  const Graph& graph = Access::graph(sd_);
  auto lock = graph.lock();
  VariableList results = membersOf(graph, figures_.outputs());
  for (const auto& [variable, value] : config_.updates)
    results.insert(results.end(), {&graph.member(variable), &graph.member(value)});
  Fingerprints fingerprints;
  std::uint64_t model = 0;
  for (const Variable* result : results) model = hashed(model ^ fingerprints.of(result), {});
  std::uint64_t rates = 0;
  for (std::size_t i = 0; i < descent_.variables.size(); ++i)
    rates += hashed(descent_.groups.places[i], descent_.variables[i].name());

  for (const Update& update : descent_.updates) results.push_back(&graph.member(update.value));
  VariableSet leaves(results.begin(), results.end());
  for (const Node* node : nodesOf({results}, readsValue))
    leaves.insert(node->inputs.begin(), node->inputs.end());
  std::ranges::copy_if(leaves, std::back_inserter(shared_), [&](const Variable* leaf) {
    return isWritable(*leaf) && leaf != graph.runContext().runs;
  });

  std::vector<std::string> curves;
  for (const Curve& curve : progress_.history.curves) curves.push_back(curve.name);
  std::vector<std::string> traits = {
      "metrics and validation",
      listing(curves),
      "model",
      checksumText(model),
      "updater",
      modelRecord_.updater(),
      "trained vars",
      checksumText(rates),
      "epochs",
      std::to_string(config_.epochs),
      "accumulate",
      std::to_string(config_.accumulate),
      "validation examples",
      std::to_string(validationLoader_ ? validationLoader_->batches().examples() : 0),
      "steps of earlier calls",
      std::to_string(progress_.firstStep),
      "epochs of earlier calls",
      std::to_string(progress_.firstEpoch)};
  for (const auto& [name, value] : dataRecord_.settings())
    traits.insert(traits.end(), {name, std::to_string(value)});
  traits.insert(traits.end(), {"weights, updater states or feeds", checksumText(checksumOfShared())});
  lock.unlock();

  Fields own;
  own.set("traits", traits);
  const std::vector<Fields> all = gatherFields(*ranks_, {"start to fit", traits.size()}, own);
  const std::vector<std::string> first = all.front().texts("traits");
  for (std::size_t rank = 1; rank < all.size(); ++rank) {
    const std::vector<std::string> other = all[rank].texts("traits");
    if (const auto [a, b] = std::ranges::mismatch(first, other); a != first.end())
      fail("the ranks differ in their {}: rank 0 has {}, but rank {} has {}", a[-1], *a, rank, *b);
  }
}

void Trainer::confer(const std::function<void()>& listen) {
  if (ranks_ == nullptr) return listen();
  const std::uint64_t changesBefore = changesTo(shared_);
  const double factorBefore = progress_.rateFactor;
  listen();

  const Variable* runs = Access::graph(sd_).runContext().runs;
  Fields own;
  if (stopping_) own.set("stop", 1);
  if (changesTo(shared_) != changesBefore) own.set("changed", 1);
  if (progress_.rateFactor != factorBefore) own.set("rateFactor", NDArray::scalar(progress_.rateFactor));
  if (runs != nullptr && ranks_->rank() == 0) own.set("runs", copyOfValue(*runs));
  if (!checkpointsDue_.empty())
    own.set("save", std::vector<std::string>(checkpointsDue_.begin(), checkpointsDue_.end()));
  if (phase_ == Phase::Starting && resumption_) own.set("resume", std::vector{resumption_->string()});

  // Where wishes clash, the lowest rank has its way.
  const std::vector<Fields> all = gatherFields(*ranks_, {"hear from their listeners"}, own);
  bool compares = phase_ == Phase::Ending || progress_.step % stepsBetweenChecks == stepsBetweenChecks - 1;
  for (int rank = ranks_->size() - 1; rank >= 0; --rank) {
    heed(all[rank]);
    if (all[rank].has("resume")) resumingRank_ = rank;
    compares = compares || all[rank].has("changed");
  }
  if (!compares) return;
  const std::vector<std::string> sums =
      ranks_->gather({"compare weights"}, std::to_string(checksumOfShared()));
  if (const auto other = std::ranges::find_if(sums, [&](const std::string& sum) { return sum != sums[0]; });
      other != sums.end()) {
    fail(
        "after {} steps, rank {} has other weights or feeds than rank 0. A listener that changes any must do "
        "so alike on all ranks, and their processors must be of one kind",
        progress_.step, other - sums.begin());
  }
}

void Trainer::heed(const Fields& wishes) {
  stopping_ = stopping_ || wishes.has("stop");
  if (wishes.has("rateFactor")) progress_.rateFactor = wishes.list<double>("rateFactor", {}).front();
  if (wishes.has("resume")) resumption_ = wishes.texts("resume").front();
  // Rank 0 alone may have drawn random numbers, as for a sample that it printed.
  if (const Variable* runs = Access::graph(sd_).runContext().runs; runs != nullptr && wishes.has("runs"))
    Access::handle(*runs).setArray(NDArray::scalar(wishes.number("runs")));
  if (!wishes.has("save")) return;
  const std::vector<std::string> paths = wishes.texts("save");
  checkpointsDue_.assign(paths.begin(), paths.end());
}

SavedModel Trainer::readCheckpoint(const std::filesystem::path& path) const {
  SavedModel saved;
  if (config_.cluster.rank() == resumingRank_)
    saved = withFile("resumeFrom", path, [&] { return readModel(path); });
  if (ranks_ == nullptr) return saved;
  const Meeting meeting{"share a checkpoint"};
  return {ranks_->gather(meeting, saved.graph)[resumingRank_],
          gatherArrays(*ranks_, meeting, saved.arrays)[resumingRank_]};
}

}  // namespace dodiff::detail
