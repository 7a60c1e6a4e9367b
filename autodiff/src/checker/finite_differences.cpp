#include "checker/finite_differences.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <optional>

namespace dodiff::detail {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// How many times its uncertainty an estimate may be off.
constexpr double margin = 4;

/// What the values at one and two steps to each side say.
struct Estimate {
  double uncertainty() const {
    return std::isfinite(value + bend) ? truncation + std::abs(bend) / 2 + noise : infinity;
  }

  double step;
  double value =
      std::numeric_limits<double>::quiet_NaN();  // the two central differences, by Richardson's rule
  double truncation = 0;                         // their disagreement
  double bend = 0;        // the slope to the right less that to the left, with the curvature taken out
  double noise = 0;       // from rounding the values that moved, or all if none did
  double stillNoise = 0;  // what rounding may hide in the others
  bool branched = false;
  std::vector<bool> moved = {};
};

Estimate estimateBy(const Line& line, double step) {
  const std::array samples = {line.at(-2 * step), line.at(-step), line.at(step), line.at(2 * step)};
  const std::vector<double>& origin = line.origin.values;
  Estimate estimate{step};
  if (std::ranges::any_of(samples, [&](const Sample& each) { return each.values.size() != origin.size(); }))
    return estimate;
  estimate.branched =
      std::ranges::any_of(samples, [&](const Sample& each) { return each.branches != line.origin.branches; });

  // Differences come before the sum, so that a large value does not drown a small one.
  std::array<double, 4> changes{};
  std::array<long double, 2> squares{};  // of the values that stayed, and that moved
  estimate.moved.resize(origin.size());
  for (std::size_t i = 0; i < origin.size(); ++i) {
    if (line.weights[i] == 0) continue;
    long double size = std::abs(origin[i]);
    for (std::size_t k = 0; k < samples.size(); ++k) {
      const double value = samples[k].values[i];
      if (value == origin[i]) continue;
      changes[k] += line.weights[i] * (value - origin[i]);
      size = std::max<long double>(size, std::abs(value));
      estimate.moved[i] = true;
    }
    if (std::isfinite(size))
      squares[estimate.moved[i] ? 1 : 0] += size * size * line.weights[i] * line.weights[i];
  }
  const bool anyMoved = squares[1] != 0;
  for (std::size_t k = 0; k < samples.size() && anyMoved; ++k) changes[k] -= samples[k].drift;

  const double fine = (changes[2] - changes[1]) / (2 * step);
  const double coarse = (changes[3] - changes[0]) / (4 * step);
  estimate.value = (4 * fine - coarse) / 3;
  estimate.truncation = std::abs(fine - coarse);
  estimate.bend = (2 * (changes[2] + changes[1]) - (changes[3] + changes[0]) / 2) / step;

  // A single-precision op rounds its argument too.
  const bool roundsInput = line.precision.epsilon > doublePrecision.epsilon;
  const double ofInput = roundsInput && anyMoved ? std::abs(estimate.value) * line.magnitude : 0;
  const auto noiseOf = [&](long double sum) {
    const double size = std::max(static_cast<double>(std::sqrt(sum)) + ofInput, line.leastSize);
    return 2 * (line.precision.epsilon * size + std::numeric_limits<double>::denorm_min()) / step;
  };
  estimate.noise = noiseOf(squares[anyMoved ? 1 : 0]);
  estimate.stillNoise = noiseOf(squares[0]);
  return estimate;
}

/// Estimates by steps from the smallest to the largest, which grow or shrink until one confirms the slope.
class Ladder {
 public:
  explicit Ladder(const Line& line)
      : line_(line), precision_(line.precision), isDefined_(std::ranges::count(line.weights, 0) == 0) {
    double size = 0;
    for (std::size_t i = 0; i < line.weights.size(); ++i) {
      if (std::isfinite(line.origin.values[i]))
        size = std::max(size, std::abs(line.weights[i] * line.origin.values[i]));
    }
    negligible_ = std::max({precision_.sharpness * line.symbolic.largest,
                            1e-9 * std::max(size, line.leastSize) / longest(), 1e-300});
  }

  Judgement climb() {
    const double scale = std::max(line_.magnitude, line_.typical == 0 ? 1 : std::min(line_.typical, 1.0));
    const double first = std::cbrt(precision_.epsilon) * scale;
    const Estimate& start = rungs_.emplace_back(estimateBy(line_, first));
    // What moves no finite value may well move the others.
    if (!isDefined_ && std::ranges::count(start.moved, true) == 0 && !start.moved.empty())
      return {Verdict::Kink, start.value, first};
    if (const auto found = confirmation(start)) return *found;

    // Longer steps help against rounding, and shorter ones near a pole, a kink or the edge of a domain. The
    // longest come last: they help only where more is rounded inside the function than its values show.
    if (const auto found = growWhile([&] { return isHeldBackByRounding(rungs_.back()); })) return *found;
    for (int rungs = 0; rungs < mostRungs && mayShrink(rungs_.front()); ++rungs) {
      const double step = rungs_.front().step / precision_.stepRatio;
      if (const auto found = confirmation(rungs_.emplace_front(estimateBy(line_, step)))) return *found;
    }
    if (const auto found = growWhile([&] { return std::isfinite(rungs_.back().uncertainty()); }))
      return *found;
    return conclusion();
  }

 private:
  static constexpr int mostRungs = 14;

  double longest() const { return std::max({line_.magnitude, line_.typical, 1.0}); }
  double distance(const Estimate& estimate) const { return std::abs(line_.symbolic.value - estimate.value); }

  double allowance(const Estimate& estimate) const {
    return precision_.tolerance * std::abs(estimate.value) + margin * estimate.uncertainty();
  }
  bool agrees(const Estimate& estimate) const {
    return distance(estimate) <= allowance(estimate) && std::isfinite(allowance(estimate));
  }

  const Estimate& best() const { return *std::ranges::min_element(rungs_, {}, &Estimate::uncertainty); }

  bool isHeldBackByRounding(const Estimate& last) const {
    return last.uncertainty() <= 100 * last.noise &&
           last.uncertainty() > precision_.sharpness * std::abs(last.value);
  }

  std::optional<Judgement> growWhile(const std::function<bool()>& helps) {
    for (int rungs = 0; rungs < mostRungs && helps(); ++rungs) {
      const double step =
          std::max(rungs_.back().step * precision_.stepRatio, std::pow(precision_.epsilon, 0.9));
      if (step > longest() / 8) break;
      if (const auto found = confirmation(rungs_.emplace_back(estimateBy(line_, step)))) return found;
    }
    return std::nullopt;
  }

  /// In 1 + erf(x) far below 0, short steps do not move the erf, and give a clean but wrong slope. Longer
  /// ones show it: they are suddenly rough, by the rounding of a term of the size of 1 or of x. Or else none
  /// moves anything.
  double hiddenNoiseOf(const Estimate& estimate) const {
    const double most = 64 * precision_.epsilon * longest();
    double hidden = 0;
    for (std::size_t i = 1; i < rungs_.size(); ++i) {
      const double rough = rungs_[i].uncertainty();
      const bool isSudden =
          rough > 100 * precision_.stepRatio * precision_.stepRatio * rungs_[i - 1].uncertainty();
      if (isSudden && rough * rungs_[i].step <= most) hidden = std::max(hidden, rough * rungs_[i].step);
    }
    const bool isStill = std::ranges::count(estimate.moved, true) == 0;
    return std::max(hidden / estimate.step, isStill ? most / rungs_.back().step : 0);
  }

  bool mayShrink(const Estimate& last) const {
    const bool isLostInNoise = last.noise > best().uncertainty() && !(last.noise <= distance(best()));
    return last.step / precision_.stepRatio > 16 * precision_.epsilon * line_.magnitude &&
           (rungs_.size() < 2 || !isLostInNoise);
  }

  std::optional<Judgement> confirmation(const Estimate& estimate) const {
    if (!agrees(estimate)) return std::nullopt;
    const double size = std::abs(estimate.value);
    const double uncertainty = estimate.uncertainty();
    // Steps that are short enough move nothing, and would confirm any slope of 0.
    const bool isFlat =
        line_.symbolic.value == 0 && uncertainty <= negligible_ && &estimate == &rungs_.back();
    if (!isFlat && (size == 0 || uncertainty > precision_.sharpness * size)) return std::nullopt;
    return Judgement{Verdict::Right, estimate.value, estimate.step};
  }

  /// Whether the one-sided slopes differ, by about as much at both steps.
  static bool bendsAt(const Estimate& a, const Estimate& b) {
    return std::abs(a.bend) > 8 * a.noise && std::abs(b.bend) > 8 * b.noise &&
           std::abs(a.bend / b.bend - 1) < 0.25;
  }

  /// Whether the values change by as much over the shorter step, as do those of sign at 0, or on a narrow
  /// spike.
  static bool jumpsAt(const Estimate& a, const Estimate& b) {
    return std::ranges::any_of(std::array{&Estimate::value, &Estimate::bend}, [&](double Estimate::* slope) {
      return std::abs(a.*slope) > 1000 * a.noise &&
             std::abs(a.*slope * a.step / (b.*slope * b.step) - 1) < 0.25;
    });
  }

  /// Whether two neighbouring estimates agree with each other far better than with the symbolic slope.
  bool refute(const Estimate& estimate, const Estimate& neighbour) const {
    const double doubt = allowance(estimate) + 2 * std::abs(estimate.value - neighbour.value) +
                         margin * hiddenNoiseOf(estimate);
    if (!std::isfinite(doubt) || estimate.branched) return false;
    if (!std::isfinite(line_.symbolic.value))
      return isDefined_ && doubt <= std::max(std::abs(estimate.value) / 10, negligible_);
    // A symbolic slope has the rounding of the larger ones that may have cancelled in it.
    const auto excessOf = [&](const Slope& slope) {
      return std::abs(slope.value - estimate.value) - doubt - 1000 * doublePrecision.epsilon * slope.largest;
    };
    return distance(estimate) > doubt && (excessOf(line_.symbolic) > margin * estimate.stillNoise ||
                                          excessOf(line_.symbolicOf(estimate.moved)) > 0);
  }

  /// Whether another step sides with the symbolic slope: a shorter one on a ripple, or a longer one on the
  /// stairs that rounding makes.
  bool isOverruled(const Estimate& chosen) const {
    return std::ranges::any_of(rungs_, [&](const Estimate& other) {
      return other.value != 0 && agrees(other) && std::abs(other.value - chosen.value) > allowance(other);
    });
  }

  /// Whether the steps up to the chosen one's neighbour show a jump or a kink. Rounding can feign a slight
  /// kink at two steps, but hardly at three; and a real one may be slight, where the weights of two ties
  /// cancel.
  bool isBroken(std::size_t chosen) const {
    const double least = std::isfinite(line_.symbolic.value) ? distance(rungs_[chosen]) / 100 : 0;
    for (std::size_t i = 0; i <= chosen && i + 1 < rungs_.size(); ++i) {
      if (!bendsAt(rungs_[i], rungs_[i + 1])) continue;
      if (std::abs(rungs_[i].bend) > least || (i > 0 && bendsAt(rungs_[i - 1], rungs_[i]))) return true;
    }
    return rungs_.size() > 1 && jumpsAt(rungs_[0], rungs_[1]);
  }

  Judgement conclusion() const {
    const auto rung = static_cast<std::size_t>(std::ranges::min_element(rungs_, {}, &Estimate::uncertainty) -
                                               rungs_.begin());
    const Estimate& chosen = rungs_[rung];
    const auto as = [&](Verdict verdict) { return Judgement{verdict, chosen.value, chosen.step}; };
    if (!std::isfinite(chosen.uncertainty())) return as(Verdict::Kink);

    if (isBroken(rung)) return as(Verdict::Kink);
    const bool refuted = (rung > 0 && refute(chosen, rungs_[rung - 1])) ||
                         (rung + 1 < rungs_.size() && refute(chosen, rungs_[rung + 1]));
    if (refuted && !isOverruled(chosen)) return as(Verdict::Wrong);
    // Where the slope is 0, no estimate is sharp beside its own size.
    const bool vanishes = chosen.uncertainty() <= std::max(negligible_, 1e-6 * rungs_.back().truncation);
    if (agrees(chosen) && vanishes) return as(Verdict::Right);
    return as(chosen.branched ? Verdict::Kink : Verdict::Lost);
  }

  const Line& line_;
  Precision precision_;
  bool isDefined_;     // all the values are finite
  double negligible_;  // an uncertainty that is nothing beside the other slopes, or beside the values
  std::deque<Estimate> rungs_;
};

}  // namespace

Judgement judge(const Line& line) { return Ladder(line).climb(); }

double slopeBy(const Line& line, double step) { return estimateBy(line, step).value; }

}  // namespace dodiff::detail
