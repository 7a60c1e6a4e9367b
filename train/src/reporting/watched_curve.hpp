#pragma once

#include <limits>
#include <optional>
#include <string>

#include "dodiff/train/listeners.hpp"

#include "curve_names.hpp"
#include "linalg/errors/settings.hpp"

namespace dodiff::detail {

/// The best value of one curve of the history, and how many epochs in a row have not improved on it.
class WatchedCurve {
 public:
  /// `listener` is for errors. Its states' names start with `prefix`.
  template <class Options>
  WatchedCurve(const std::string& listener, const std::string& prefix, const Options& options)
      : name_(options.monitor),
        bestName_(prefix + "best/" + name_),
        waitedName_(prefix + "waited/" + name_),
        sign_(options.maximize == true ? -1 : 1),
        minDelta_(options.minDelta),
        patience_(options.patience) {
    requireAtLeast(listener + ": patience", patience_, 1);
    requireNonNegative(listener + ": minDelta", minDelta_);
    if (!options.maximize && !name_.ends_with(lossCurve))
      fail("{}: set maximize, to say whether {:?} should rise or fall", listener, name_);
  }

  void start(const Training& training) {
    training.history()[name_];  // throws if there is no such curve
    best_ = std::numeric_limits<double>::infinity();
    waited_ = 0;
  }

  /// A listener that the checkpoint's run did not have starts now.
  void resume(const Arrays& saved) {
    if (!saved.contains(bestName_) || !saved.contains(waitedName_)) return;
    best_ = saved.at(bestName_).item<double>();
    waited_ = saved.at(waitedName_).item<std::int64_t>();
  }

  /// Takes note of the last epoch.
  bool improves(const Training& training) {
    const double cost = sign_ * training.history()[name_].back();
    const bool isBetter = cost < best_ - minDelta_;
    if (isBetter) best_ = cost;
    waited_ = isBetter ? 0 : waited_ + 1;
    return isBetter;
  }

  bool isOutOfPatience() const { return waited_ >= patience_; }

  void waitAnew() { waited_ = 0; }

  Arrays state() const {
    return {{bestName_, NDArray::scalar(best_)}, {waitedName_, NDArray::scalar(waited_)}};
  }

 private:
  std::string name_, bestName_, waitedName_;
  double sign_, minDelta_;
  std::int64_t patience_;
  double best_ = 0;
  std::int64_t waited_ = 0;
};

}  // namespace dodiff::detail
