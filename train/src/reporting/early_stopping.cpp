#include <limits>
#include <utility>

#include "dodiff/io/weights.hpp"
#include "dodiff/train/listeners.hpp"

#include "curve_names.hpp"
#include "linalg/errors/settings.hpp"

namespace dodiff {
namespace {

class EarlyStopping final : public TrainingListener {
 public:
  explicit EarlyStopping(EarlyStoppingOptions options) : options_(std::move(options)) {}

  void onStart(Training& training) override {
    training.history()[options_.monitor];  // throws if there is no such curve
    best_ = std::numeric_limits<double>::infinity();
    waited_ = 0;
    weights_.clear();
  }

  /// One that the checkpoint's run did not have starts now.
  void onResume(Training& training, const Arrays& saved) override {
    if (!saved.contains(bestName_) || !saved.contains(waitedName_)) return;
    best_ = saved.at(bestName_).item<double>();
    waited_ = saved.at(waitedName_).item<std::int64_t>();
    for (const auto& [name, array] : saved) {
      if (name.starts_with(prefix_)) weights_.emplace(name.substr(prefix_.size()), array);
    }
    if (waited_ >= options_.patience) training.stop();
  }

  void onEpoch(Training& training) override {
    if (improves(training.history()[options_.monitor].back()) && options_.restoreBest)
      weights_ = getWeights(training.sameDiff());
    if (waited_ >= options_.patience) training.stop();
  }

  void onEnd(Training& training) override {
    if (options_.restoreBest)
      setWeights(training.sameDiff(), std::exchange(weights_, {}), {.allowMissing = true});
  }

  Arrays state() const override {
    Arrays named = {{bestName_, NDArray::scalar(best_)}, {waitedName_, NDArray::scalar(waited_)}};
    for (const auto& [name, array] : weights_) named.emplace(prefix_ + name, array);
    return named;
  }

 private:
  bool improves(double value) {
    const double cost = options_.maximize == true ? -value : value;
    const bool isBetter = cost < best_ - options_.minDelta;
    if (isBetter) best_ = cost;
    waited_ = isBetter ? 0 : waited_ + 1;
    return isBetter;
  }

  EarlyStoppingOptions options_;
  std::string bestName_ = "best/" + options_.monitor;
  std::string waitedName_ = "waited/" + options_.monitor;
  std::string prefix_ = "best_weights/" + options_.monitor + '/';
  double best_ = 0;
  std::int64_t waited_ = 0;
  Arrays weights_;
};

}  // namespace

Listener earlyStopping(const EarlyStoppingOptions& options) {
  detail::requireAtLeast("earlyStopping: patience", options.patience, 1);
  detail::requireNonNegative("earlyStopping: minDelta", options.minDelta);
  if (!options.maximize && !options.monitor.ends_with(detail::lossCurve))
    detail::fail("earlyStopping: set maximize, to say whether {:?} should rise or fall", options.monitor);
  return std::make_shared<EarlyStopping>(options);
}

}  // namespace dodiff
