#include "checkpoints/data_record.hpp"

#include <algorithm>

#include "io/listing.hpp"
#include "io/saved_model.hpp"

namespace dodiff::detail {
namespace {

constexpr std::int64_t sampledBatches = 8;

}  // namespace

DataRecord::DataRecord(const DataSet& data, const TrainingConfig& config, std::int64_t examples,
                       std::uint64_t graphSeed)
    : data_(data),
      config_(config),
      settings_{{"examples", examples},
                {"batchSize", stepSizeOf(config)},
                {"shuffle", config.shuffle},
                {"dropLast", config.dropLast},
                {"seed", static_cast<std::int64_t>(config.seed)},
                {"graphSeed", static_cast<std::int64_t>(graphSeed)}},
      sampled_(Division::of(config)),
      addsSamples_(mayBeSaved(config)) {
  sampled_.rank = 0;
  if (!mayBeSaved(config)) return;
  for (const auto& [name, array] : config.feeds) feedsAtStart_[name] = checksumOf(array);
}

void DataRecord::noteBatch(const Progress& progress, const Arrays& batch) {
  const bool isNext = progress.history.epochs() == 0 && progress.batch == training_.batches;
  if (data_.source() != nullptr && addsSamples_ && isNext && training_.batches < sampledBatches)
    training_ = {training_.batches + 1, crcOf(batch, training_.checksum)};
}

void DataRecord::noteValidationBatch(const Arrays& batch) {
  if (config_.validation.source() != nullptr && addsSamples_ && validation_.batches == 0)
    validation_ = {1, crcOf(batch)};
}

/// The checksum takes a pass over the data, so it is left until a checkpoint needs it.
const std::map<std::string, std::int64_t>& DataRecord::settings() {
  if (!settings_.contains("dataChecksum"))
    settings_["dataChecksum"] = crcOf(data_.arrays(), crcOf(config_.validation.arrays()));
  return settings_;
}

void DataRecord::write(Fields& fields) {
  for (const auto& [name, value] : settings()) fields.set("settings/" + name, value);
  for (const auto& [name, array] : config_.feeds)
    fields.set("feeds/" + name, std::vector{feedsAtStart_.at(name), checksumOf(array)});
  fields.set("sources", std::vector<std::int64_t>{training_.batches, training_.checksum, validation_.batches,
                                                  validation_.checksum});
  if (sampled_.divides()) fields.set("division", std::vector{sampled_.ranks, sampled_.partSize});
}

void DataRecord::requireSameSettings(const Fields& fields) {
  for (const auto& [name, value] : settings()) {
    const std::int64_t saved = fields.number("settings/" + name);
    if (saved != value && name == "batchSize" && config_.accumulate != 1)
      fail("it is of a run with {} examples in a step, not {} times {}", saved, config_.accumulate,
           config_.batchSize);
    if (saved != value)
      fail("it is of a run {}with {} {}, not {}", name == "dataChecksum" ? "on other data, " : "", name,
           saved, value);
  }
  std::vector<std::string> changed;
  for (const auto& [name, array] : fields.group("feeds/")) {
    const std::vector<std::int64_t> saved = fields.list<std::int64_t>("feeds/" + name, {2});
    const auto ours = feedsAtStart_.find(name);
    if (ours == feedsAtStart_.end()) continue;  // then nothing reads it, or the first step fails
    if (std::ranges::count(saved, ours->second) == 0 &&
        std::ranges::count(saved, checksumOf(config_.feeds.at(name))) == 0)
      changed.push_back(name);
    ours->second = saved.front();
  }
  if (!changed.empty()) fail("it is of a run with other feeds: {}", listing(changed));
}

Batches DataRecord::firstEpochOf(const Progress& progress) const {
  Batches batches(data_, stepSizeOf(config_), config_.dropLast, sampled_);
  if (config_.shuffle) batches.shuffle(progress.shuffleSeed(config_.seed, 0));
  return batches;
}

void DataRecord::requireSameSources(const Fields& fields, const Progress& progress) {
  Division theirs;
  if (fields.has("division")) {
    const std::vector<std::int64_t> sizes = fields.list<std::int64_t>("division", {2});
    if (std::ranges::min(sizes) < 1) fail("it is damaged: it divides a batch into nothing");
    theirs = {0, sizes[0], sizes[1]};
  }
  addsSamples_ = std::exchange(sampled_, theirs) == theirs;
  if (!fields.has("sources")) return;
  const std::vector<std::int64_t> saved = fields.list<std::int64_t>("sources", {4});
  const auto compare = [&](Sample& sample, std::size_t at, Batches batches, const auto& seedOf,
                           std::string_view role) {
    sample = {std::clamp<std::int64_t>(saved[at], 0, std::min(sampledBatches, batches.count())),
              static_cast<std::uint32_t>(saved[at + 1])};
    const auto readAgain = [&] {
      std::uint32_t checksum = 0;
      for (std::int64_t i = 0; i < sample.batches; ++i)
        checksum = crcOf(batches.read(i, seedOf(i)), checksum);
      return checksum;
    };
    const std::uint32_t now = readAgain();
    if (now == sample.checksum) return;
    if (readAgain() == now)
      fail("it is of a run on other data: the first batches of its {} source differ", role);
    isRandom_ = true;
  };
  if (data_.source() != nullptr)
    compare(
        training_, 0, firstEpochOf(progress),
        [&](std::int64_t i) { return progress.batchSeed(config_.seed, i); }, "training");
  if (config_.validation.source() != nullptr) {
    compare(
        validation_, 2, Batches(config_.validation, stepSizeOf(config_), false, sampled_),
        [&](std::int64_t i) { return derivedSeed(config_.seed, "validation", i); }, "validation");
  }
}

std::vector<Arrays> DataRecord::firstBatches(const Progress& progress, std::int64_t most) const {
  Batches batches = firstEpochOf(progress);
  std::vector<Arrays> copies(std::min(most, batches.count()), config_.feeds);
  for (std::int64_t i = 0; i < std::ssize(copies); ++i) {
    for (const auto& [name, array] : batches.read(i, progress.batchSeed(config_.seed, i)))
      copies[i][name] = array.dup();
  }
  return copies;
}

}  // namespace dodiff::detail
