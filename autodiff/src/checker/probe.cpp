#include "checker/probe.hpp"

#include <algorithm>
#include <array>

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

/// A zero takes the size of the numbers beside it.
double scaleOf(double x, double typical) {
  if (x != 0) return std::abs(x);
  return typical == 0 ? 1 : std::min(typical, 1.0);
}

/// The root of a sum of squares, which does not overflow.
class Norm {
 public:
  void add(long double term) { squares_ += std::isfinite(term) ? term * term : 0; }
  double value() const { return static_cast<double>(std::sqrt(squares_)); }

 private:
  long double squares_ = 0;
};

}  // namespace

double largestFinite(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::isfinite(value) ? std::abs(value) : 0);
  return largest;
}

void requireAsMany(const std::vector<double>& there, const std::vector<double>& atOrigin) {
  if (there.size() == atOrigin.size()) return;
  fail(
      "a function returned {} numbers at the point, but {} at another; outside its domain, return NaN or "
      "throw",
      atOrigin.size(), there.size());
}

void nudge(std::span<double> numbers, double share, std::mt19937_64& random) {
  const double largest = largestFinite(numbers);
  for (double& x : numbers) x += std::isfinite(x) ? share * randomFactor(random) * scaleOf(x, largest) : 0;
}

Scales::Scales(const Subject& subject, const Origin& origin) {
  for (const Segment& segment : subject.segments) {
    Norm norm;
    for (const double x : std::span(origin.point).subspan(segment.first, segment.count)) norm.add(x);
    typical.push_back(norm.value() / std::sqrt(std::max<std::size_t>(segment.count, 1)));
  }
  for (const Row& row : subject.rows) {
    const auto slopes =
        std::span(origin.slopes).subspan(rows.size() * origin.point.size(), origin.point.size());
    OfRow& own = rows.emplace_back();
    Norm norm;
    for (const std::size_t i : row.outputs) {
      norm.add(subject.weights[i] * origin.values.outputs[i]);
      // Beside finite outputs, -inf is a mask, and not a failure.
      const double value = origin.values.outputs[i];
      own.isDefined = own.isDefined && (std::isfinite(value) || (value < 0 && row.outputs.size() > 1));
    }
    own.size = norm.value();
    own.slope = largestFinite(slopes);
    for (std::size_t k = 0; k < subject.segments.size(); ++k) {
      const auto [first, count, isByElement] = subject.segments[k];
      for (std::size_t i = first; i < first + count; ++i) {
        const double effect = std::abs(slopes[i]) * scaleOf(origin.point[i], typical[k]);
        if (std::isfinite(effect)) own.effect = std::max(own.effect, effect);
      }
    }
  }
}

Probe::Probe(const Subject& subject, const Origin& origin, const Scales& scales, Direction direction)
    : subject_(subject), origin_(origin), scales_(scales), direction_(std::move(direction)) {
  for (std::size_t row = 0; row < subject.rows.size(); ++row) {
    const double* slopes = &origin.slopes[row * origin.point.size() + direction_.first];
    Along& own = along_.emplace_back();
    for (std::size_t i = 0; i < direction_.rates.size(); ++i)
      own.slope += direction_.rates[i] == 0 ? 0 : direction_.rates[i] * slopes[i];
    if (direction_.rates.size() > 1) own.spread = spreadOf(origin.slopes, row);
  }
  const double typical = scales.typical[direction_.segment];
  magnitude_ = direction_.rates.size() == 1 ? std::abs(origin.point[direction_.first]) : typical;
  scale_ = scaleOf(magnitude_, typical);
  reach_ = std::max({magnitude_, typical, 1.0});
  firstStep_ = firstStep();
  constexpr int farthest = 40;  // rungs, to each side
  const double least = std::max(8 * subject.precision.epsilon * magnitude_, 1e-305);
  shortest_ = std::clamp(numberOf(least) + 1, -farthest, 0);
  unit_ = magnitude_ > 1000 ? std::clamp(numberOf(1e-4), shortest_, 0) : 0;
  longest_ = std::clamp(numberOf(reach_ / 2), 1, farthest);
}

double Probe::spreadOf(const std::vector<double>& matrix, std::size_t row) const {
  Norm spread;
  for (std::size_t i = 0; i < direction_.rates.size(); ++i)
    spread.add(direction_.rates[i] * matrix[row * origin_.point.size() + direction_.first + i]);
  return spread.value();
}

/// As short as rounding allows, so that it strides over as little as it can.
double Probe::firstStep() const {
  const auto [epsilon, tolerance, coarsest] = subject_.precision;
  double needed = 0;
  for (std::size_t row = 0; row < along_.size(); ++row) {
    const double slope = std::max(std::abs(along_[row].slope), along_[row].spread);
    if (slope > 0) needed = std::max(needed, 1000 * epsilon * scales_.rows[row].size / (tolerance * slope));
  }
  const double usual = std::max(scale_, std::min(scales_.typical[direction_.segment], 1.0));
  // A wide tolerance is asked for where a function rounds more than its type does.
  const double least = std::cbrt(std::max(epsilon, tolerance * tolerance / 5000)) * scale_;
  return std::max({std::min(needed, std::pow(epsilon, 0.2) * usual), least, 1e-300});
}

int Probe::numberOf(double step) const {
  return static_cast<int>(std::floor((std::log(step) - std::log(firstStep_)) / std::log(stepRatio)));
}

std::vector<Sample> Probe::samplesAt(double distance) const {
  const auto& [segment, first, rates] = direction_;
  std::vector<double> point = origin_.point;
  for (std::size_t i = 0; i < rates.size(); ++i) point[first + i] += distance * rates[i];
  const std::optional<Values> values = ifDefined(subject_.valuesAt, point);

  std::vector<Sample> samples(subject_.rows.size());
  if (!values) return samples;
  const auto& [outputs, branches] = *values;
  requireAsMany(outputs, origin_.values.outputs);
  for (std::size_t row = 0; row < samples.size(); ++row) {
    // Differences come before the sum, so that a large value does not drown a small one.
    double change = 0;
    Norm size;
    for (const std::size_t i : subject_.rows[row].outputs) {
      const double start = origin_.values.outputs[i];
      if (outputs[i] == start || !std::isfinite(start)) continue;
      change += subject_.weights[i] * (outputs[i] - start);
      size.add(subject_.weights[i] * std::max(std::abs(outputs[i]), std::abs(start)));
    }
    if (!std::isfinite(change)) continue;
    // Rounding has put the point a little off the line.
    for (std::size_t i = 0; i < rates.size() && change != 0; ++i) {
      const double off = (point[first + i] - origin_.point[first + i]) - distance * rates[i];
      const double drift = origin_.slopes[row * point.size() + first + i] * off;
      if (std::isfinite(drift)) change -= drift;
    }
    const bool moved = size.value() != 0;
    double rounded = moved ? size.value() : scales_.rows[row].size;
    // A single-precision op rounds its argument too.
    if (subject_.precision.epsilon > doubleEpsilon) rounded += std::abs(change / distance) * magnitude_;
    samples[row] = {change, subject_.precision.epsilon * rounded + std::numeric_limits<double>::denorm_min(),
                    moved, branches != origin_.values.branches};
  }
  return samples;
}

Rung Probe::rung(std::size_t row, int number) {
  auto found = samples_.find(number);
  if (found == samples_.end()) {
    // One element moves by exactly this to both sides.
    const double step =
        (magnitude_ + firstStep_ * std::pow(stepRatio, static_cast<double>(number))) - magnitude_;
    found = samples_.emplace(number, Samples{step, samplesAt(-step), samplesAt(step)}).first;
  }
  const auto& [step, left, right] = found->second;
  return {step, left[row], right[row]};
}

Line Probe::line(std::size_t row, bool isHasty) {
  const Scales::OfRow& own = scales_.rows[row];
  return {.rung = [this, row](int number) { return rung(row, number); },
          .shortest = shortest_,
          .longest = longest_,
          .unit = unit_,
          .symbolic = symbolic(row),
          .leastScale = spread(row),
          .largestSlope = std::min(own.slope, own.effect / scale_),  // in the inputs' units, or in their own
          .size = std::max(own.size, subject_.leastSize),
          .effect = own.effect,
          .reach = reach_,
          .isDefined = own.isDefined,
          .precision = subject_.precision,
          .isHasty = isHasty};
}

double Probe::differenceAt(std::size_t row, double step) {
  const int number = numberOf(step);
  const std::array rungs = {rung(row, number), rung(row, number + 1)};
  return extrapolate(rungs).value;
}

}  // namespace dodiff::detail
