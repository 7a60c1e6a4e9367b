#include "dodiff/train/listeners.hpp"

#include <utility>

#include "io/files.hpp"
#include "linalg/errors/settings.hpp"

namespace dodiff {

using namespace detail;

namespace {

class Checkpoints final : public TrainingListener {
 public:
  Checkpoints(std::filesystem::path path, const CheckpointOptions& options)
      : path_(std::move(path)), options_(options) {}

  void onStart(Training& training) override {
    if (training.cluster().rank() != 0) return;                       // the file may be on another machine
    withFile("checkpoints", path_, [&] { requireWritable(path_); });  // now, and not after an epoch
    std::error_code unknown;
    if (options_.resume && exists(path_, unknown)) training.resumeFrom(path_);
  }
  void onStep(Training& training) override {
    if (options_.everySteps && training.stepsDone() % *options_.everySteps == 0)
      training.saveCheckpoint(path_);
  }
  void onEpoch(Training& training) override { training.saveCheckpoint(path_); }
  void onStop(Training& training) override {
    if (training.batchesDone() != 0) training.saveCheckpoint(path_);
  }

 private:
  std::filesystem::path path_;
  CheckpointOptions options_;
};

using Action = std::function<void(Training&)>;

class Actions final : public TrainingListener {
 public:
  Actions(Action step, Action epoch) : step_(std::move(step)), epoch_(std::move(epoch)) {
    if (!step_ && !epoch_) fail("a listener's function is empty");
  }

  void onStep(Training& training) override {
    if (step_) step_(training);
  }
  void onEpoch(Training& training) override {
    if (epoch_) epoch_(training);
  }

 private:
  Action step_, epoch_;
};

}  // namespace

Listener checkpoints(const std::filesystem::path& path, const CheckpointOptions& options) {
  requireAtLeast("checkpoints: everySteps", options.everySteps.value_or(1), 1);
  return std::make_shared<Checkpoints>(path, options);
}

Listener afterEachStep(Action action) { return std::make_shared<Actions>(std::move(action), nullptr); }
Listener afterEachEpoch(Action action) { return std::make_shared<Actions>(nullptr, std::move(action)); }

}  // namespace dodiff
