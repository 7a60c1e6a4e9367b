#include "checker/features.hpp"

#include <array>

namespace dodiff::detail {
namespace {

/// Whether a part of the estimates goes as 1 / step^p over four rungs, as rounding never does, with p in a
/// range.
bool followsPower(const Tableau& tableau, std::size_t first, double Estimate::* part, double least,
                  double most) {
  const std::vector<Estimate>& estimates = tableau.estimates();
  if (first + 4 > estimates.size()) return false;
  const auto ratioAt = [&](std::size_t i) { return estimates[i].*part / estimates[i + 1].*part; };
  const double power = std::log(ratioAt(first)) / std::log(estimates[first + 1].step / estimates[first].step);
  return power >= least && power <= most && std::abs(estimates[first].*part) > 8 * estimates[first].noise &&
         std::abs(ratioAt(first + 1) / ratioAt(first) - 1) < 0.03 &&
         std::abs(ratioAt(first + 2) / ratioAt(first) - 1) < 0.03;
}

}  // namespace

double firstChange(const Tableau& tableau) {
  const auto found = std::ranges::find_if(tableau.rungs(), &Rung::moved);
  return found == tableau.rungs().end() ? 0 : found->largestChange();
}

double steepestSecant(std::span<const Rung> rungs) {
  double steepest = 0;
  for (const Rung& rung : rungs) steepest = std::fmax(steepest, rung.largestChange() / rung.step);
  return steepest;
}

double stairsOf(const Tableau& tableau, double surelyRounding) {
  // With two rungs alone, the roughness of a smooth function grows by no more than some hundred times a step.
  const std::vector<Estimate>& pairs = tableau.pairs();
  const auto roughAt = [&](std::size_t i) {
    return i < pairs.size() ? pairs[i].roughness() * pairs[i].step : std::numeric_limits<double>::quiet_NaN();
  };
  double height = 0;
  double before = 0;
  for (std::size_t i = 1; i < pairs.size(); ++i) {
    const Rung& last = tableau.rungs()[i - 1];
    before = std::fmax(before, roughAt(i - 1) + pairs[i - 1].noise * last.step);
    if (!(roughAt(i) > 1000 * before) || (last.moved() && before > last.largestChange() / 10)) continue;
    // Beyond a kink, the roughness grows at least as the step does.
    const double first = std::fmax(roughAt(i), roughAt(i + 1));
    const auto lagsBehind = [&](std::size_t later) {
      return later < pairs.size() && 2.5 * roughAt(later) / pairs[later].step <= first / pairs[i + 1].step;
    };
    const double stair = std::fmax(first, roughAt(i + 2));
    if (std::ranges::any_of(std::array{i + 3, i + 4, i + 5, i + 6}, lagsBehind)) {
      height = stair;
    } else if (roughAt(i) <= surelyRounding) {
      height = std::min(stair, surelyRounding);
    }
  }
  return height;
}

bool isOnSpike(const Tableau& tableau) {
  const Estimate& finest = tableau.estimates().front();
  const std::vector<Rung>& rungs = tableau.rungs();
  const double noise = 100 * (finest.truncation + 100 * finest.noise) * finest.step;
  return std::abs(rungs[0].even()) >
         std::abs(rungs[1].even()) * std::sqrt(rungs[0].step / rungs[1].step) + noise;
}

bool isOnKink(const Tableau& tableau) {
  const std::vector<Estimate>& estimates = tableau.estimates();
  return estimates.size() > 1 && std::abs(estimates[0].bend / estimates[1].bend - 1) < 1e-5 &&
         std::abs(estimates[0].bend) > 1000 * estimates[0].noise;
}

bool showsKink(const Tableau& tableau, std::size_t last) {
  for (std::size_t i = 0; i <= last; ++i) {
    if (followsPower(tableau, i, &Estimate::bend, -0.5, 0.8)) return true;
  }
  return false;
}

bool isOnJump(const Tableau& tableau, double size) {
  // The rounding of the value at the origin is a jump too, but a low one.
  return tableau.rungs().front().largestChange() > 1e-6 * size &&
         (followsPower(tableau, 0, &Estimate::bend, 0.8, 1.1) ||
          followsPower(tableau, 0, &Estimate::value, 0.1, 1.1));
}

}  // namespace dodiff::detail
