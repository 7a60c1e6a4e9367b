// The listeners' view of a Trainer.

#include "linalg/errors/settings.hpp"
#include "loop/trainer.hpp"

namespace dodiff {

using detail::fail;
using detail::Trainer;

SameDiff& Training::sameDiff() const { return trainer_.sd_; }
const History& Training::history() const { return trainer_.progress_.history; }
const Cluster& Training::cluster() const { return trainer_.config_.cluster; }
std::int64_t Training::epochsDone() const { return history().epochs(); }
std::int64_t Training::epochCount() const { return trainer_.config_.epochs; }
std::int64_t Training::batchesDone() const { return trainer_.progress_.batch; }
std::int64_t Training::batchCount() const { return trainer_.loader_.batches().count(); }
std::int64_t Training::stepsDone() const { return trainer_.progress_.step; }
double Training::loss() const { return trainer_.progress_.loss; }

double Training::meanLoss() const {
  if (batchesDone() != 0) return trainer_.figures_.valueOf(trainer_.progress_.totals, 0);
  return epochsDone() == 0 ? 0 : history().curves.front().values.back();
}

double Training::rateFactor() const { return trainer_.progress_.rateFactor; }

void Training::setRateFactor(double factor) {
  detail::requireNonNegative("setRateFactor: the factor", factor);
  trainer_.progress_.rateFactor = factor;
}

void Training::stop() { trainer_.stopping_ = true; }

void Training::saveCheckpoint(const std::filesystem::path& path) {
  if (trainer_.phase_ == Trainer::Phase::Ending)
    fail("saveCheckpoint: onEnd is too late, since listeners may change the weights there; use onStop");
  trainer_.checkpointsDue_.push_back(path);
}

void Training::resumeFrom(const std::filesystem::path& path) {
  if (trainer_.phase_ != Trainer::Phase::Starting) fail("resumeFrom: it can be called only in onStart");
  if (trainer_.resumption_)
    fail("resumeFrom: training already resumes from \"{}\"", trainer_.resumption_->string());
  trainer_.resumption_ = path;
}

}  // namespace dodiff
