#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <source_location>
#include <string>
#include <vector>

#include "dodiff/train/data_source.hpp"
#include "dodiff/train/listeners.hpp"
#include "dodiff/train/minimize.hpp"

namespace dodiff {

/// Examples. It converts from arrays by placeholder, with an example at each place of their first axis; or
/// from a source, which must outlive it. Neither is copied.
class DataSet {
 public:
  /// None.
  DataSet();
  DataSet(Arrays arrays);
  DataSet(std::initializer_list<Arrays::value_type> arrays);
  DataSet(DataSource& source);

  const Arrays& arrays() const { return arrays_; }
  DataSource* source() const { return source_; }

 private:
  Arrays arrays_;
  DataSource* source_ = nullptr;
};

/// Two parts of some examples.
struct DataSplit {
  Arrays training, heldOut;
};

/// Sets a random share of the examples aside. Both parts are copies.
DataSplit splitData(const Arrays& data, double heldOutShare, std::uint64_t seed = 0);

/// What fit is to lower, and how.
struct TrainingConfig {
  SDVariable loss = {};  // best a mean over the batch, since it is summed; by default the graph's losses
  Updater updater = {};  // by default Adam
  MinimizeOptions minimize = {};
  std::int64_t epochs = 1;
  std::int64_t batchSize = 32;
  bool shuffle = true;     // anew in each epoch
  bool dropLast = false;   // leave out a last batch that is short
  std::uint64_t seed = 0;  // of the shuffles, and of a source's batches
  Arrays feeds = {};       // the same in every batch
  DataSet validation = {};
  /// The history has each one's mean over the examples. A ratio of sums, such as a weighted accuracy, is the
  /// ratio over the whole epoch.
  std::map<std::string, SDVariable> metrics = {};
  std::vector<Listener> listeners = {};
  bool training = true;  // as in PlanSpec; without it, running statistics are used and stay as they are
  /// Of states or untrained vars, in each step. As in any plan, they read the values from before the step.
  std::vector<Update> updates = {};
  /// Each step is that of one batch of `accumulate * batchSize` examples, computed `batchSize` at a time.
  std::int64_t accumulate = 1;
  Cluster cluster = {};  // whose ranks share out each batch of `batchSize` examples
};

/// Trains the graph's vars. A later call goes on from their values and the updater's states, with new
/// shuffles. A loss or a new value that is not finite is an error, and the step that met it changes nothing.
History fit(SameDiff& sd, const DataSet& data, const TrainingConfig& config,
            std::source_location location = std::source_location::current());

/// How predict makes its batches, and joins their results.
struct PredictOptions {
  std::int64_t batchSize = 256;
  Arrays feeds = {};  // the same in every batch
  /// If batches differ in their other axes, this fills each to the longest.
  std::optional<Scalar> padWith = {};
};

/// y for all the examples, in their order, computed a batch at a time. Its first axis is the batch's.
NDArray predict(const Argument& y, const DataSet& data, const PredictOptions& options = {});

}  // namespace dodiff
