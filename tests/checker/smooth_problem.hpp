// Seeded smooth functions with exact derivatives, as plain C++ and as graphs.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "support/user_op.hpp"

namespace dodiff::test {

/// With u = x / inputScales, term i is c[i] * curve(u[i] + coupling * u[i + 1]). The terms are the outputs,
/// each in its own units, or they are summed into one.
class SmoothProblem {
 public:
  explicit SmoothProblem(std::uint64_t seed) : seed_(seed), random_(seed) {
    const auto inputs = static_cast<std::size_t>(std::lround(std::pow(10, uniform(0, 3))));
    isGraph_ = seed % 2 == 1;
    isSummed_ = seed % 8 < 6;
    curve_ = &curves().at(random_() % curves().size());
    coupling_ = random_() % 2 == 0 ? 0 : uniform(0.2, 0.6);
    const bool hasMixedInputs = random_() % 2 == 0;
    const double inputScale = scale();
    const double outputScale = scale();
    for (std::size_t i = 0; i < inputs; ++i) {
      inputScales_.push_back(hasMixedInputs ? scale() : inputScale);
      at_.push_back(inputScales_.back() * uniform(-2, 2));
      factors_.push_back((isSummed_ ? outputScale : scale()) * uniform(0.5, 1.5));
    }
    spoilt_ = random_() % inputs;
  }

  std::size_t inputs() const { return at_.size(); }
  bool isPlainGradient() const { return !isGraph_ && isSummed_; }

  /// The check of derivatives of which one has that relative error.
  GradCheckReport check(double error) const { return isGraph_ ? checkGraph(error) : checkPlain(error); }

 private:
  using Numbers = std::vector<double>;
  using In = const SDVariable&;

  struct Curve {
    double (*value)(double);
    double (*slope)(double);
    SDVariable (*graphValue)(In);
    SDVariable (*graphSlope)(In);
  };

  /// Of two generic lambdas, which take numbers and variables alike.
  static Curve curveOf(auto value, auto slope) {
    using Value = decltype(value);
    using Slope = decltype(slope);
    return {[](double u) { return Value()(u); }, [](double u) { return Slope()(u); },
            [](In u) { return Value()(u); }, [](In u) { return Slope()(u); }};
  }

  static const std::array<Curve, 8>& curves() {
    using std::atan, std::cos, std::exp, std::log, std::sin, std::sqrt, std::tanh;
    static const std::array all = {
        curveOf([](const auto& u) { return sin(3 * u); }, [](const auto& u) { return 3 * cos(3 * u); }),
        curveOf([](const auto& u) { return exp(u); }, [](const auto& u) { return exp(u); }),
        curveOf([](const auto& u) { return tanh(2 * u); },
                [](const auto& u) { return 2 - 2 * tanh(2 * u) * tanh(2 * u); }),
        curveOf([](const auto& u) { return u * u * u; }, [](const auto& u) { return 3 * u * u; }),
        curveOf([](const auto& u) { return log(1 + u * u); },
                [](const auto& u) { return 2 * u / (1 + u * u); }),
        curveOf([](const auto& u) { return exp(-u * u); },
                [](const auto& u) { return -2 * u * exp(-u * u); }),
        curveOf([](const auto& u) { return sqrt(1 + u * u) - 1; },
                [](const auto& u) { return u / sqrt(1 + u * u); }),
        curveOf([](const auto& u) { return 100 + atan(u); }, [](const auto& u) { return 1 / (1 + u * u); }),
    };
    return all;
  }

  double uniform(double low, double high) {
    return low + (high - low) * static_cast<double>(random_() >> 11U) * 0x1p-53;
  }
  double scale() { return std::pow(10, uniform(-6, 6)); }

  double argument(const Numbers& x, std::size_t i) const {
    const std::size_t next = (i + 1) % inputs();
    return x[i] / inputScales_[i] + coupling_ * (x[next] / inputScales_[next]);
  }

  GradCheckReport checkPlain(double error) const {
    const std::size_t count = inputs();
    const auto f = [&](const Numbers& x) {
      Numbers outputs(isSummed_ ? 1 : count);
      for (std::size_t i = 0; i < count; ++i)
        outputs[isSummed_ ? 0 : i] += factors_[i] * curve_->value(argument(x, i));
      return outputs;
    };
    const auto jacobian = [&](const Numbers& x) {
      Numbers entries(isSummed_ ? count : count * count);
      for (std::size_t i = 0; i < count; ++i) {
        const std::size_t row = isSummed_ ? 0 : i * count;
        const double slope = factors_[i] * curve_->slope(argument(x, i));
        entries[row + i] += slope / inputScales_[i];
        entries[row + (i + 1) % count] += coupling_ * slope / inputScales_[(i + 1) % count];
      }
      entries[(isSummed_ ? 0 : spoilt_ * count) + spoilt_] *= 1 + error;
      return entries;
    };
    if (!isSummed_) return checkJacobian(f, jacobian, at_, {.seed = seed_});
    return checkGradients([&](const Numbers& x) { return f(x)[0]; }, jacobian, at_, {.seed = seed_});
  }

  /// The rule is that of an op for the curve, or a custom gradient of the whole.
  GradCheckReport checkGraph(double error) const {
    SameDiff sd;
    const auto count = static_cast<std::int64_t>(inputs());
    const auto arrayOf = [&](const Numbers& numbers) {
      NDArray array = NDArray::zeros({count}, DataType::Float64);
      std::ranges::copy(numbers, array.values<double>().begin());
      return array;
    };
    Numbers errors(inputs(), 1);
    errors[spoilt_] += error;
    NDArray next = NDArray::range(1, count + 1, 1, DataType::Int64);
    next.values<std::int64_t>().back() = 0;

    const SDVariable x = sd.var("x", arrayOf(at_));
    const SDVariable u = x / sd.constant(arrayOf(inputScales_));
    const SDVariable coupled = u + coupling_ * gather(u, sd.constant(next));
    const SDVariable spoils = sd.constant(arrayOf(errors));
    const auto outputsOf = [&](In curved) {
      const SDVariable terms = sd.constant(arrayOf(factors_)) * curved;
      return isSummed_ ? sum(terms) : terms;
    };
    if (seed_ % 16 < 8) {
      const auto rule = [&](In g, In v) { return SDVariables{g * curve_->graphSlope(v) * spoils}; };
      return checkGradients(outputsOf(userOp(coupled, curve_->value, rule)), {}, {.seed = seed_});
    }
    const SDVariable y = outputsOf(curve_->graphValue(coupled));
    const auto rule = [&](In g) { return SDVariables{vjp(y, x, g) * spoils}; };
    return checkGradients(customGradient("mine", y, {x}, rule), {}, {.seed = seed_});
  }

  std::uint64_t seed_;
  std::mt19937_64 random_;
  bool isGraph_;
  bool isSummed_;
  const Curve* curve_;
  double coupling_;
  Numbers inputScales_;
  Numbers at_;
  Numbers factors_;
  std::size_t spoilt_;
};

}  // namespace dodiff::test
