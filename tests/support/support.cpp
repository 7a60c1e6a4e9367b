#include "support/support.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>

namespace dodiff::test {
namespace {

using Number = std::complex<double>;

std::vector<Number> numbersOf(const NDArray& array) {
  return array.castTo(DataType::Complex128).toVector<Number>();
}

template <class... Parts>
Verdict failure(const Parts&... parts) {
  std::ostringstream text;
  text.precision(17);
  (text << ... << parts);
  return {text.str()};
}

bool partIsNear(double actual, double expected, double allowed) {
  if (!std::isfinite(expected)) return actual == expected || (std::isnan(actual) && std::isnan(expected));
  return std::abs(actual - expected) <= allowed;
}

}  // namespace

NDArray doubles(const Shape& shape, const std::vector<double>& values) { return NDArray::of(shape, values); }
NDArray doubles(const std::vector<double>& values) { return doubles({values.size()}, values); }

std::ostream& operator<<(std::ostream& stream, const Verdict& verdict) { return stream << verdict.problem; }

Verdict near(const NDArray& actual, const NDArray& expected, double relative, double absolute) {
  if (actual.dataType() != expected.dataType() || actual.shape() != expected.shape()) {
    return failure("got ", actual.dataType(), ' ', actual.shape(), ", not ", expected.dataType(), ' ',
                   expected.shape());
  }
  if (actual.dataType() == DataType::Int64) {  // a double would round it
    return actual.toVector<std::int64_t>() == expected.toVector<std::int64_t>()
               ? Verdict()
               : failure(actual, " is not ", expected);
  }
  const std::vector<Number> ours = numbersOf(actual);
  const std::vector<Number> theirs = numbersOf(expected);
  for (std::size_t i = 0; i < ours.size(); ++i) {
    if (ours[i] == theirs[i]) continue;
    const double allowed =
        absolute + (std::isfinite(std::abs(theirs[i])) ? relative * std::abs(theirs[i]) : 0);
    if (!partIsNear(ours[i].real(), theirs[i].real(), allowed) ||
        !partIsNear(ours[i].imag(), theirs[i].imag(), allowed)) {
      return failure("element ", i, " is ", ours[i], ", not ", theirs[i]);
    }
  }
  return {};
}

Verdict roughly(const NDArray& actual, const NDArray& expected) {
  const DataType type = expected.dataType();
  if (type < DataType::Float32) return equal(actual, expected);
  double scale = 1;
  for (const Number& number : numbersOf(expected)) {
    if (std::isfinite(std::abs(number))) scale = std::max(scale, std::abs(number));
  }
  return near(actual, expected, 0,
              scale * (type == DataType::Float32 || type == DataType::Complex64 ? 2e-5 : 1e-13));
}

Verdict gives(const SDVariable& variable, const NDArray& expected, double relative, const Arrays& feeds) {
  if (const Verdict plan = near(variable.eval(feeds), expected, relative); !plan)
    return failure("plan: ", plan);
  const Verdict reference = near(evaluateReference({variable}, feeds)[0], expected, relative);
  return reference ? reference : failure("reference evaluator: ", reference);
}

std::string errorOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

Verdict refuses(const std::function<void()>& action, const std::string& text) {
  const std::string message = errorOf(action);
  if (message.empty()) return {"no Error was thrown"};
  return message.find(text) != std::string::npos ? Verdict() : failure("the message was: ", message);
}

void rewindDraws(const SameDiff& sd) {
  if (sd.hasVariable("dodiff/runs")) sd.getVariable("dodiff/runs").setArray(NDArray::scalar(std::int64_t{0}));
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
