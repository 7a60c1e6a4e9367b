// A central difference at step h is f' + a h^2 + b h^4 + ..., and a one-sided one is f' + a h + b h^2 + ....
// The polynomial through several of them, in h^2 or in h, so has the slope at 0. With steps h and 2h, that is
// (4 D(h) - D(2h)) / 3.

#include "checker/extrapolation.hpp"

#include <algorithm>
#include <array>

namespace dodiff::detail {
namespace {

constexpr std::size_t mostRungs = 5;

/// For each rung, the weight of its difference in the polynomial that goes through all from `first` on.
std::array<double, mostRungs> lagrangeWeights(std::span<const double> nodes, std::size_t first, double at) {
  std::array<double, mostRungs> weights{};
  for (std::size_t i = first; i < nodes.size(); ++i) {
    weights[i] = 1;
    for (std::size_t k = first; k < nodes.size(); ++k)
      weights[i] *= k == i ? 1 : (at - nodes[k]) / (nodes[i] - nodes[k]);
  }
  return weights;
}

}  // namespace

Estimate extrapolate(std::span<const Rung> rungs) {
  Estimate estimate{rungs[0].step};
  estimate.isOneSided = !std::ranges::all_of(rungs, &Rung::isTwoSided);
  const bool isToTheRight = std::isfinite(rungs.back().right.change);
  const auto differenceOf = [&](const Rung& rung) {
    if (!estimate.isOneSided) return rung.odd() / (2 * rung.step);
    return (isToTheRight ? rung.right.change : -rung.left.change) / rung.step;
  };

  std::array<double, mostRungs> nodes{};
  for (std::size_t i = 0; i < rungs.size(); ++i) {
    const double ratio = rungs[i].step / estimate.step;
    nodes[i] = estimate.isOneSided ? ratio : ratio * ratio;
  }
  const auto atZero = lagrangeWeights({nodes.data(), rungs.size()}, 0, 0);
  // With these, a sum is by how much the shortest rung misses the polynomial through the others.
  auto missed = lagrangeWeights({nodes.data(), rungs.size()}, 1, 1);
  missed[0] = -1;

  estimate.change =
      estimate.isOneSided ? std::abs(differenceOf(rungs[0])) * estimate.step : rungs[0].largestChange();
  estimate.value = 0;
  double ofKink = 0;  // what a bend of 1 would leave
  for (std::size_t i = 0; i < rungs.size(); ++i) {
    const Rung& rung = rungs[i];
    estimate.value += atZero[i] * differenceOf(rung);
    estimate.truncation += missed[i] * differenceOf(rung);
    estimate.bend += missed[i] * rung.even() / rung.step * (estimate.step / rung.step);
    ofKink += missed[i] * estimate.step / rung.step;
    const double rounding = !estimate.isOneSided ? std::max(rung.left.rounding, rung.right.rounding)
                                                 : (isToTheRight ? rung.right : rung.left).rounding;
    estimate.noise += std::abs(atZero[i]) * rounding / rung.step;
    estimate.moved = estimate.moved || rung.moved();
    estimate.branched = estimate.branched || rung.left.branched || rung.right.branched;
  }
  estimate.truncation = std::abs(estimate.truncation * atZero[0]);
  estimate.bend = estimate.isOneSided ? 0 : estimate.bend / ofKink;
  // At the edge of a domain there are often powers that are not whole, which converge slowly.
  if (std::isfinite(estimate.value + estimate.roughness()))
    estimate.ownError = (estimate.isOneSided ? 10 : 1) * estimate.roughness();
  return estimate;
}

double Tableau::offer(std::size_t first, std::size_t count) {
  const Estimate estimate = extrapolate(std::span(rungs_).subspan(first, count));
  if (count == 2) pairs_.insert(pairs_.begin() + static_cast<std::ptrdiff_t>(first), estimate);
  Estimate& best = estimates_[first];
  if (count == 2 || estimate.uncertainty() < best.ownError + best.noise) best = estimate;
  return estimate.uncertainty();
}

void Tableau::spreadNoise() {
  double seen = 0;
  for (Estimate& estimate : estimates_) {
    estimate.seenNoise = seen / estimate.step;
    if (std::isfinite(estimate.ownError)) seen = std::max(seen, estimate.roughness() * estimate.step);
  }
}

void Tableau::addShorter(const Rung& rung) {
  rungs_.insert(rungs_.begin(), rung);
  estimates_.insert(estimates_.begin(), Estimate{rung.step});
  for (std::size_t count = 2; count <= std::min(mostRungs, rungs_.size()); ++count) offer(0, count);
  spreadNoise();
}

void Tableau::addLonger(const Rung& rung) {
  rungs_.push_back(rung);
  estimates_.resize(rungs_.size() - 1);
  atTop_ = std::numeric_limits<double>::infinity();
  for (std::size_t count = 2; count <= std::min(mostRungs, rungs_.size()); ++count)
    atTop_ = std::min(atTop_, offer(rungs_.size() - count, count));
  spreadNoise();
}

}  // namespace dodiff::detail
