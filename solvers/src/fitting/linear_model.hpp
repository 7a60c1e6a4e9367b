// The residuals near a point, r + J δ. The QR factors of [J r] shrink that to c + R δ, which has the same
// norm and at most n + 1 rows. Every step and the covariance then come from singular values of R, with its
// columns scaled.
#pragma once

#include "dodiff/solvers/least_squares.hpp"

#include "solvers/unknowns.hpp"

namespace dodiff::detail {

/// The singular values of R, with each column divided by its unit. A column whose unit is 0 is held fixed.
struct Spectrum {
  /// The step that lowers the model most, among those whose length in the units is at most `radius`.
  Vector step(double radius) const;

  /// The norm of the part of the residuals that a step could remove.
  double removable() const;

  Vector units;
  Vector values;                // falling, and only those that are not lost in rounding
  Vector residuals;             // along each left vector
  std::vector<Vector> vectors;  // the right ones
};

class LinearModel {
 public:
  /// From the triangular factor of [J r].
  explicit LinearModel(const NDArray& factor);

  bool isFinite() const;
  Vector columnNorms() const;

  /// Of half the sum of squares.
  Vector gradient() const;

  /// By how much the model says that a step lowers the sum of squares.
  double decrease(const Vector& step) const;

  /// Values below `cutoff` times the largest are left out.
  Spectrum spectrum(const Vector& units, double cutoff) const;

 private:
  std::vector<Vector> columns_;
  Vector residuals_;
};

/// Sets the result's standard errors, covariance and lists, from the spectrum in units of the columns' norms.
void addUncertainty(LeastSquaresResult& result, const Unknowns& unknowns, const Spectrum& spectrum,
                    const std::vector<bool>& isHeld, std::int64_t residualCount, std::optional<double> noise,
                    double cutoff);

}  // namespace dodiff::detail
