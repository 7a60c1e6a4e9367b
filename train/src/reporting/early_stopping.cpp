#include <utility>

#include "dodiff/io/weights.hpp"

#include "reporting/watched_curve.hpp"

namespace dodiff {
namespace {

class EarlyStopping final : public TrainingListener {
 public:
  explicit EarlyStopping(const EarlyStoppingOptions& options)
      : curve_("earlyStopping", "", options),
        prefix_("best_weights/" + options.monitor + '/'),
        restoresBest_(options.restoreBest) {}

  void onStart(Training& training) override {
    curve_.start(training);
    weights_.clear();
  }

  void onResume(Training& training, const Arrays& saved) override {
    curve_.resume(saved);
    for (const auto& [name, array] : saved) {
      if (name.starts_with(prefix_)) weights_.emplace(name.substr(prefix_.size()), array);
    }
    if (curve_.isOutOfPatience()) training.stop();
  }

  void onEpoch(Training& training) override {
    if (curve_.improves(training) && restoresBest_) weights_ = getWeights(training.sameDiff());
    if (curve_.isOutOfPatience()) training.stop();
  }

  void onEnd(Training& training) override {
    if (restoresBest_) setWeights(training.sameDiff(), std::exchange(weights_, {}), {.allowMissing = true});
  }

  Arrays state() const override {
    Arrays named = curve_.state();
    for (const auto& [name, array] : weights_) named.emplace(prefix_ + name, array);
    return named;
  }

 private:
  detail::WatchedCurve curve_;
  std::string prefix_;
  bool restoresBest_;
  Arrays weights_;
};

}  // namespace

Listener earlyStopping(const EarlyStoppingOptions& options) {
  return std::make_shared<EarlyStopping>(options);
}

}  // namespace dodiff
