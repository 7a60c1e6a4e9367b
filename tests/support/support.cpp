#include "support/support.hpp"

#include <algorithm>
#include <cmath>
#include <random>

namespace dodiff::test {

NDArray doubles(const Shape& shape, const std::vector<double>& values) { return NDArray::of(shape, values); }
NDArray doubles(const std::vector<double>& values) { return doubles({values.size()}, values); }

Report near(const NDArray& actual, const NDArray& expected, double relative, double absolute) {
  return allClose(actual, expected, {relative, absolute});
}

Report sameBits(const NDArray& actual, const NDArray& expected) {
  const Report values = equal(actual, expected);
  if (!values.passed() || (actual.dataType() != DataType::Float32 && actual.dataType() != DataType::Float64))
    return values;
  const auto signsOf = [](const NDArray& array) {
    NDArray signs = array.castTo(DataType::Float64);
    for (double& x : signs.values<double>()) x = std::isnan(x) ? 0 : std::copysign(1, x);
    return signs;
  };
  return equal(signsOf(actual), signsOf(expected));
}

Tolerance roundingOf(const NDArray& expected) {
  const DataType type = expected.dataType();
  if (type < DataType::Float32) return {};
  double scale = 1;
  for (const auto& number : expected.castTo(DataType::Complex128).toVector<std::complex<double>>()) {
    if (std::isfinite(std::abs(number))) scale = std::max(scale, std::abs(number));
  }
  return {.absolute = scale * (type == DataType::Float32 || type == DataType::Complex64 ? 2e-5 : 1e-13)};
}

Report gives(const SDVariable& variable, const NDArray& expected, double relative, const Arrays& feeds) {
  return TestCase(variable).feeds(feeds).expected(expected, {.relative = relative}).noGradientCheck().run();
}

NDArray densified(const SparseDerivative& sparse, const NDArray& values) {
  NDArray matrix = NDArray::zeros(sparse.shape, DataType::Float64);
  const std::vector<std::int64_t> indices = sparse.indices.toVector<std::int64_t>();
  const std::vector<double> entries = values.castTo(DataType::Float64).toVector<double>();
  for (std::size_t i = 0; i < entries.size(); ++i)
    matrix.values<double>()[indices.at(2 * i) * sparse.shape[1] + indices.at(2 * i + 1)] = entries[i];
  return matrix;
}

std::string errorOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

Report refuses(const std::function<void()>& action, const std::string& text) {
  const std::string message = errorOf(action);
  if (message.empty()) return {false, "no Error was thrown"};
  return {message.find(text) != std::string::npos, "the message was: " + message};
}

NDArray randomIntegers(const Shape& shape, std::int64_t limit, std::uint64_t seed, DataType type) {
  std::mt19937_64 engine(seed);
  NDArray array = NDArray::zeros(shape, DataType::Int64);
  for (std::int64_t& value : array.values<std::int64_t>())
    value = static_cast<std::int64_t>(engine() % limit);
  return array.castTo(type);
}

Classifier::Classifier(std::int64_t batch, std::int64_t width)
    : feeds{{"x", NDArray::normal({batch, width}, 1, 1)}, {"y", randomIntegers({batch}, 10, 2)}} {
  const auto dense = [&](const SDVariable& x, std::int64_t outputs) {
    const NameScope scope = sd.withNameScope("fc" + std::to_string(weights.size() / 2));
    const SDVariable w = sd.var("w", NDArray::normal({width, outputs}, 1 / std::sqrt(width), weights.size()));
    const SDVariable b = sd.var("b", NDArray::normal({outputs}, 0.1, 9));
    weights.insert(weights.end(), {w, b});
    return biasAdd(matmul(x, w), b);
  };
  const SDVariable hidden =
      tanh(dense(relu(dense(sd.placeHolder("x", DataType::Float32, {-1, width}), width)), width));
  loss = sparseSoftmaxCrossEntropy(dense(hidden, 10), sd.placeHolder("y", DataType::Int64, {-1}));
}

}  // namespace dodiff::test
