// The covariance of a fit, σ² (JᵀJ)⁺, and its report.

#include <algorithm>
#include <cmath>
#include <ostream>

#include <fmt/format.h>

#include "fitting/linear_model.hpp"

namespace dodiff {
namespace detail {

void addUncertainty(LeastSquaresResult& result, const Unknowns& unknowns, const Spectrum& spectrum,
                    const std::vector<bool>& isHeld, std::int64_t residualCount, std::optional<double> noise,
                    double cutoff) {
  using Limits = std::numeric_limits<double>;
  const std::size_t count = unknowns.size();
  result.parameters = unknowns.names();
  result.degreesOfFreedom = residualCount - std::ssize(spectrum.values);
  const double estimate = result.degreesOfFreedom > 0
                              ? std::sqrt(result.sumOfSquares / static_cast<double>(result.degreesOfFreedom))
                              : Limits::quiet_NaN();
  const double deviation = result.converged ? noise.value_or(estimate) : Limits::quiet_NaN();

  std::vector<Vector> spreads(count);  // of each parameter, along each direction that the data determine
  Vector errors(count, Limits::quiet_NaN());
  for (std::size_t i = 0; i < count; ++i) {
    double seen = 0;  // the share of the parameter that lies in those directions
    for (std::size_t k = 0; k < spectrum.values.size(); ++k) {
      seen += spectrum.vectors[k][i] * spectrum.vectors[k][i];
      spreads[i].push_back(deviation * spectrum.vectors[k][i] / spectrum.values[k] / spectrum.units[i]);
    }
    if (isHeld[i]) {
      result.atBounds.push_back(result.parameters[i]);
    } else if (1 - seen > 1e4 * Limits::epsilon() + 100 * cutoff * cutoff) {
      result.undetermined.push_back(result.parameters[i]);
      if (result.converged) errors[i] = Limits::infinity();
    } else {
      errors[i] = normOf(spreads[i]);
    }
  }
  result.standardErrors = unknowns.byVariable(errors);

  Vector covariance;
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t j = 0; j < count; ++j) {
      const bool isKnown = std::isfinite(errors[i]) && std::isfinite(errors[j]);
      covariance.push_back(isKnown ? dot(spreads[i], spreads[j]) : i == j ? errors[i] : Limits::quiet_NaN());
    }
  }
  result.covariance = NDArray::of({count, count}, covariance);
}

}  // namespace detail

namespace {

std::string_view outcomeOf(LeastSquaresStatus status) {
  if (status == LeastSquaresStatus::Converged) return "converged";
  if (status == LeastSquaresStatus::NoProgress) return "no more progress";
  return status == LeastSquaresStatus::Stopped ? "stopped" : "not converged";
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const LeastSquaresResult& result) {
  stream << fmt::format("{} after {} iterations: sum of squares {:g}, {} degrees of freedom",
                        outcomeOf(result.status), result.iterations, result.sumOfSquares,
                        result.degreesOfFreedom);
  for (const auto& [variable, array] : result.values) {
    const auto values = array.castTo(DataType::Float64).toVector<double>();
    const auto errors = result.standardErrors.at(variable).castTo(DataType::Float64).toVector<double>();
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::string name = detail::elementName(variable, array.shape(), static_cast<std::int64_t>(i));
      stream << fmt::format("\n  {} = {:g}", name, values[i]);
      if (std::ranges::count(result.atBounds, name) != 0) {
        stream << ", at a bound";
      } else if (std::ranges::count(result.undetermined, name) != 0) {
        stream << ", not determined by the data";
      } else if (std::isfinite(errors[i])) {
        stream << fmt::format(" ± {:.2g}", errors[i]);
      }
    }
  }
  return stream;
}

}  // namespace dodiff
