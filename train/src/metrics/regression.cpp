#include <cmath>
#include <ostream>

#include "dodiff/train/evaluation.hpp"

#include "linalg/array/type_set.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff {

using namespace detail;

RegressionEvaluation evaluateRegression(const NDArray& predictions, const NDArray& targets) {
  const Shape& shape = targets.shape();
  if (shape.rank() == 0 || shape.elementCount() == 0)
    fail("evaluateRegression: targets of shape {} have no examples", shape);
  const std::int64_t rows = shape[0];
  const std::int64_t columns = shape.elementCount() / rows;
  const bool areColumns =
      columns == 1 && (predictions.shape() == Shape{rows} || predictions.shape() == Shape{rows, 1});
  if (predictions.shape() != shape && !areColumns)
    fail("evaluateRegression: predictions of shape {} do not suit targets of shape {}", predictions.shape(),
         shape);
  if (types::complex.has(predictions.dataType()) || types::complex.has(targets.dataType()))
    fail("evaluateRegression: it takes real numbers");

  const std::vector<double> predicted = predictions.castTo(DataType::Float64).toVector<double>();
  const std::vector<double> wanted = targets.castTo(DataType::Float64).toVector<double>();
  const auto count = static_cast<double>(wanted.size());
  RegressionEvaluation result;
  for (std::int64_t column = 0; column < columns; ++column) {
    // Taken from the first target, the mean of a constant column is exact.
    double shift = 0;
    for (std::size_t i = column; i < wanted.size(); i += columns) shift += wanted[i] - wanted[column];
    const double mean = wanted[column] + shift / static_cast<double>(rows);
    double errors = 0;
    double spread = 0;
    for (std::size_t i = column; i < wanted.size(); i += columns) {
      errors += (predicted[i] - wanted[i]) * (predicted[i] - wanted[i]);
      spread += (wanted[i] - mean) * (wanted[i] - mean);
      result.meanAbsoluteError += std::abs(predicted[i] - wanted[i]) / count;
    }
    result.meanSquaredError += errors / count;
    const double unexplained = errors == 0 ? 0 : spread == 0 && std::isfinite(errors) ? 1 : errors / spread;
    result.rSquared += (1 - unexplained) / static_cast<double>(columns);
  }
  return result;
}

std::ostream& operator<<(std::ostream& stream, const RegressionEvaluation& evaluation) {
  return stream << fmt::format("MSE {:.6g}, MAE {:.6g}, R² {:.4f}\n", evaluation.meanSquaredError,
                               evaluation.meanAbsoluteError, evaluation.rSquared);
}

}  // namespace dodiff
