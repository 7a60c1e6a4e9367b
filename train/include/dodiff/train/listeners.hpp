#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>

#include "dodiff/autodiff/same_diff.hpp"
#include "dodiff/train/cluster.hpp"
#include "dodiff/train/history.hpp"

namespace dodiff {

namespace detail {
class Trainer;
}

/// A call of fit, as its listeners see it.
class Training {
 public:
  Training(const Training&) = delete;
  Training& operator=(const Training&) = delete;

  SameDiff& sameDiff() const;
  const History& history() const;

  /// Each rank has its own listeners, and all see the same figures. Let rank 0 alone print or write.
  const Cluster& cluster() const;

  std::int64_t epochsDone() const;
  std::int64_t epochCount() const;

  /// Of the epoch under way.
  std::int64_t batchesDone() const;
  std::int64_t batchCount() const;

  /// Those before a checkpoint included.
  std::int64_t stepsDone() const;

  /// The loss of the last batch, and its mean over the epoch so far.
  double loss() const;
  double meanLoss() const;

  /// What all learning rates are multiplied by, on top of their schedules. Each call of fit starts at 1.
  double rateFactor() const;
  void setRateFactor(double factor);

  // These three take effect when every listener has heard of the present event. Like setRateFactor, they act
  // on all ranks, whichever calls them.

  void stop();

  /// Saves the model, the place in the data, the history and the listeners' states. Not in onEnd.
  void saveCheckpoint(const std::filesystem::path& path);

  /// Takes all of those up again. Only in onStart.
  void resumeFrom(const std::filesystem::path& path);

 private:
  friend detail::Trainer;

  explicit Training(detail::Trainer& trainer) : trainer_(trainer) {}

  detail::Trainer& trainer_;
};

/// Hears of each event in this order. An exception ends fit at once, with the vars as they are.
class TrainingListener {
 public:
  virtual ~TrainingListener() = default;

  virtual void onStart(Training& /*training*/) {}

  /// A checkpoint has been taken up. `saved` has all that the listeners' state() gave it.
  virtual void onResume(Training& /*training*/, const Arrays& /*saved*/) {}

  virtual void onStep(Training& /*training*/) {}

  /// The epoch's figures are in the history.
  virtual void onEpoch(Training& /*training*/) {}

  /// A listener has called stop(). This is the last chance for a checkpoint.
  virtual void onStop(Training& /*training*/) {}

  virtual void onEnd(Training& /*training*/) {}

  /// What a checkpoint must keep for this listener, under names that no other uses.
  virtual Arrays state() const { return {}; }
};

/// How a TrainingConfig holds one.
using Listener = std::shared_ptr<TrainingListener>;

/// Prints a line for each epoch, by default to std::cout. On a terminal, a bar shows the epoch under way.
Listener progressBar();
Listener progressBar(std::ostream& stream);

/// What earlyStopping watches, and how long it waits.
struct EarlyStoppingOptions {
  std::string monitor = "validation/loss";  // a curve of the history
  std::optional<bool> maximize = {};        // needed for any curve but a loss: true for an accuracy
  std::int64_t patience = 3;                // it stops after so many epochs in a row with no improvement
  double minDelta = 0;                      // which must be by more than this
  bool restoreBest = true;                  // fit ends with the weights of the best epoch
};

/// Stops when a curve no longer improves.
Listener earlyStopping(const EarlyStoppingOptions& options = {});

/// What reduceOnPlateau watches, as in EarlyStoppingOptions, and what it does.
struct PlateauOptions {
  std::string monitor = "validation/loss";
  std::optional<bool> maximize = {};
  std::int64_t patience = 2;  // it lowers the rate after so many epochs in a row with no improvement
  double minDelta = 0;
  double factor = 0.1;        // by which it multiplies the rate
  double leastFactor = 0;     // below which it does not take Training::rateFactor
  std::int64_t cooldown = 0;  // epochs after that, which do not count towards the patience
};

/// Lowers the learning rates whenever a curve no longer improves.
Listener reduceOnPlateau(const PlateauOptions& options = {});

/// When checkpoints are written, and whether one is taken up.
struct CheckpointOptions {
  std::optional<std::int64_t> everySteps = {};  // as well as after each epoch, and when stopped
  bool resume = true;                           // from the file, if it exists; else it is overwritten
};

/// Keeps the latest checkpoint in one file. A program that is run again goes on from it, to the very bits of
/// an unbroken run. A file of another model or other data is refused, so each call of fit needs its own.
Listener checkpoints(const std::filesystem::path& path, const CheckpointOptions& options = {});

/// Listeners of one function.
Listener afterEachStep(std::function<void(Training&)> action);
Listener afterEachEpoch(std::function<void(Training&)> action);

}  // namespace dodiff
