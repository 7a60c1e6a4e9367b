#include "checkpoints/progress.hpp"

#include "linalg/errors/settings.hpp"

namespace dodiff::detail {

void Progress::write(Fields& fields) const {
  fields.set("firstEpoch", firstEpoch);
  fields.set("firstStep", firstStep);
  fields.set("stepsBefore", stepsBefore);
  fields.set("epoch", history.epochs());
  fields.set("batch", batch);
  fields.set("step", step);
  fields.set("loss", NDArray::scalar(loss));
  fields.set("rateFactor", NDArray::scalar(rateFactor));
  fields.set("sums", totals.sums);
  fields.set("terms", totals.terms);
  fields.set("examples", totals.examples);
  for (const auto& [name, values] : history.curves) fields.set("history/" + name, values);
}

void Progress::read(const Fields& fields) {
  if (fields.group("history/").size() != history.curves.size())
    fail("it is of a run with other metrics or validation");
  // In release 0.1, every call started its shuffles and seeds from 0.
  firstEpoch = fields.has("firstEpoch") ? fields.count("firstEpoch") : 0;
  firstStep = fields.has("firstStep") ? fields.count("firstStep") : 0;
  if (fields.has("stepsBefore")) stepsBefore = fields.count("stepsBefore");
  batch = fields.count("batch");
  step = fields.count("step");
  loss = fields.list<double>("loss", {}).front();
  if (fields.has("rateFactor")) rateFactor = fields.list<double>("rateFactor", {}).front();
  requireNonNegative("its rateFactor", rateFactor);
  totals.sums = fields.list<double>("sums", {totals.sums.size()});
  totals.examples = fields.count("examples");
  if (batch != 0) {
    const std::vector<double> terms =
        fields.has("terms") ? fields.list<double>("terms", {-1}) : std::vector<double>();
    totals.terms = terms.size() == totals.terms.size() ? terms : std::vector<double>();
  }
  const std::int64_t epochs = fields.count("epoch");
  for (auto& [name, values] : history.curves) values = fields.list<double>("history/" + name, {epochs});
}

}  // namespace dodiff::detail
