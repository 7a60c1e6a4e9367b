#include "fitting/linear_model.hpp"

#include <algorithm>
#include <cmath>

#include "dodiff/autodiff/same_diff.hpp"
#include "dodiff/ops/matrix.hpp"

namespace dodiff::detail {

Vector Spectrum::step(double radius) const {
  // The damping acts on the values as shares of the largest, whose squares are in range.
  const auto weightsAt = [&](double damping) {
    Vector weights(values.size());
    for (std::size_t k = 0; k < values.size(); ++k) {
      const double share = values[k] / values[0];
      weights[k] = -residuals[k] / values[0] * share / (share * share + damping);
    }
    return weights;
  };
  Vector weights = weightsAt(0);
  if (normOf(weights) > radius) {
    double low = -100;  // logarithms of the damping, between which the step's length is the radius
    double high = 600;
    for (int halving = 0; halving < 20; ++halving) {
      const double middle = (low + high) / 2;
      (normOf(weightsAt(std::exp(middle))) > radius ? low : high) = middle;
    }
    weights = weightsAt(std::exp(high));
  }
  Vector change(units.size());
  for (std::size_t k = 0; k < values.size(); ++k) addMultiple(change, weights[k], vectors[k]);
  for (std::size_t i = 0; i < units.size(); ++i) change[i] = units[i] == 0 ? 0 : change[i] / units[i];
  return change;
}

double Spectrum::removable() const { return normOf(residuals); }

LinearModel::LinearModel(const NDArray& factor) : columns_(factor.shape()[1]) {
  const auto elements = factor.values<double>();
  for (std::size_t i = 0; i < elements.size(); ++i) columns_[i % columns_.size()].push_back(elements[i]);
  residuals_ = std::move(columns_.back());
  columns_.pop_back();
}

bool LinearModel::isFinite() const {
  return std::ranges::all_of(columns_, [](const Vector& column) { return detail::isFinite(column); });
}

Vector LinearModel::columnNorms() const {
  Vector norms(columns_.size());
  std::ranges::transform(columns_, norms.begin(), normOf);
  return norms;
}

Vector LinearModel::gradient() const {
  Vector slopes(columns_.size());
  std::ranges::transform(columns_, slopes.begin(),
                         [&](const Vector& column) { return dot(column, residuals_); });
  return slopes;
}

double LinearModel::decrease(const Vector& step) const {
  Vector change(residuals_.size());
  for (std::size_t i = 0; i < step.size(); ++i) addMultiple(change, step[i], columns_[i]);
  return -2 * dot(residuals_, change) - dot(change, change);
}

Spectrum LinearModel::spectrum(const Vector& units, double cutoff) const {
  // It is the transpose that is factorised, whose rows are the columns.
  const std::size_t height = residuals_.size();
  Vector scaled;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    for (const double element : columns_[i]) scaled.push_back(units[i] == 0 ? 0 : element / units[i]);
  }
  SameDiff sd;
  const auto [u, s, vh] = svd(sd.constant(NDArray::of({columns_.size(), height}, scaled)));
  const std::vector<NDArray> factors = evaluateReference({u, s, vh});
  const auto right = factors[0].values<double>();
  const auto values = factors[1].values<double>();
  const auto left = factors[2].values<double>();

  Spectrum result{units, {}, {}, {}};
  for (std::size_t k = 0; k < values.size() && values[k] > cutoff * values[0]; ++k) {
    const auto own = left.subspan(k * height, height);
    result.values.push_back(values[k]);
    result.residuals.push_back(dot({own.begin(), own.end()}, residuals_));
    Vector& vector = result.vectors.emplace_back();
    for (std::size_t i = 0; i < columns_.size(); ++i) vector.push_back(right[i * values.size() + k]);
  }
  return result;
}

}  // namespace dodiff::detail
