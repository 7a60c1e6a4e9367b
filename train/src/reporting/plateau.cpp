#include <algorithm>

#include "reporting/watched_curve.hpp"

namespace dodiff {
namespace {

class ReduceOnPlateau final : public TrainingListener {
 public:
  explicit ReduceOnPlateau(const PlateauOptions& options)
      : options_(options), curve_("reduceOnPlateau", "plateau/", options) {}

  void onStart(Training& training) override {
    curve_.start(training);
    cooling_ = 0;
  }

  void onResume(Training& /*training*/, const Arrays& saved) override {
    curve_.resume(saved);
    if (saved.contains(coolingName_)) cooling_ = saved.at(coolingName_).item<std::int64_t>();
  }

  void onEpoch(Training& training) override {
    curve_.improves(training);
    if (cooling_ > 0) {
      --cooling_;
      curve_.waitAnew();
    }
    if (!curve_.isOutOfPatience()) return;
    const double now = training.rateFactor();
    training.setRateFactor(std::min(now, std::max(now * options_.factor, options_.leastFactor)));
    cooling_ = options_.cooldown;
    curve_.waitAnew();
  }

  Arrays state() const override {
    Arrays named = curve_.state();
    named.emplace(coolingName_, NDArray::scalar(cooling_));
    return named;
  }

 private:
  PlateauOptions options_;
  detail::WatchedCurve curve_;
  std::string coolingName_ = "plateau/cooling/" + options_.monitor;
  std::int64_t cooling_ = 0;  // epochs of the cooldown that are left
};

}  // namespace

Listener reduceOnPlateau(const PlateauOptions& options) {
  const bool lowers = options.factor > 0 && options.factor < 1;
  if (!lowers) detail::fail("reduceOnPlateau: factor must be above 0 and below 1, not {}", options.factor);
  detail::requireBelowOne("reduceOnPlateau: leastFactor", options.leastFactor);
  detail::requireAtLeast("reduceOnPlateau: cooldown", options.cooldown, 0);
  return std::make_shared<ReduceOnPlateau>(options);
}

}  // namespace dodiff
