// The approximated functions against libm in long double.

#include <bit>
#include <cmath>
#include <random>

#include "support/support.hpp"

namespace {

using Exact = long double;

struct Function {
  std::string name;
  SDVariable (*ours)(const Argument&);
  Exact (*exact)(Exact);
};

Exact exactSigmoid(Exact x) { return 1 / (1 + std::exp(-x)); }
Exact exactSoftplus(Exact x) { return x > 100 ? x : std::log1p(std::exp(x)); }

/// Special values, every magnitude, and densely where the functions bend, overflow and underflow.
template <class T>
std::vector<T> arguments() {
  using Limits = std::numeric_limits<T>;
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  std::vector<T> values = {0,
                           1,
                           Limits::denorm_min(),
                           Limits::min(),
                           Limits::max(),
                           Limits::infinity(),
                           Limits::quiet_NaN(),
                           std::log(Limits::max())};
  std::mt19937_64 random(0);
  std::uniform_real_distribution<T> unit(0, 1);
  for (int i = 0; i < 20000; ++i) {
    values.insert(values.end(), {std::bit_cast<T>(static_cast<Bits>(random())), 2 * unit(random),
                                 20 * unit(random), Limits::max_exponent * unit(random)});
  }
  for (std::size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
  return values;
}

template <class T>
double errorInUlp(T actual, Exact exact) {
  const T rounded = static_cast<T>(exact);
  if (!std::isfinite(rounded))
    return actual == rounded || (std::isnan(actual) && std::isnan(rounded)) ? 0 : infinity;
  const Exact ulp = std::abs(rounded) < std::numeric_limits<T>::min()
                        ? std::numeric_limits<T>::denorm_min()
                        : std::ldexp(Exact{std::numeric_limits<T>::epsilon()}, std::ilogb(rounded));
  return std::isnan(actual) ? infinity : static_cast<double>(std::abs(actual - exact) / ulp);
}

template <class T>
void checkWithin4Ulp(const Function& function) {
  SameDiff sd;
  const std::vector<T> x = arguments<T>();
  const auto y = function.ours(sd.var("x", NDArray::of({x.size()}, x))).eval().template toVector<T>();
  double worst = 0;
  T worstAt = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double error = errorInUlp(y[i], function.exact(x[i]));
    if (error > worst) std::tie(worst, worstAt) = std::pair(error, x[i]);
  }
  CAPTURE(function.name, sizeof(T), worstAt);
  CHECK(worst <= 4);
}

}  // namespace

TEST_CASE("approximated functions are within 4 ULP everywhere") {
  const std::vector<Function> functions = {
      {"exp", dodiff::exp, expl},
      {"expm1", dodiff::expm1, expm1l},
      {"log", dodiff::log, logl},
      {"tanh", dodiff::tanh, tanhl},
      {"sigmoid", sigmoid, exactSigmoid},
      {"softplus", softplus, exactSoftplus},
      {"sin", dodiff::sin, sinl},
      {"cos", dodiff::cos, cosl},
      {"tan", dodiff::tan, tanl},
      {"asin", dodiff::asin, asinl},
      {"acos", dodiff::acos, acosl},
      {"atan", dodiff::atan, atanl},
      {"sinh", dodiff::sinh, sinhl},
      {"cosh", dodiff::cosh, coshl},
      {"asinh", dodiff::asinh, asinhl},
      {"acosh", dodiff::acosh, acoshl},
      {"atanh", dodiff::atanh, atanhl},
      {"erf", dodiff::erf, erfl},
      {"erfc", dodiff::erfc, erfcl},
      {"lgamma", dodiff::lgamma, lgammal},
      {"log1p", dodiff::log1p, log1pl},
      {"sqrt", dodiff::sqrt, sqrtl},
      {"rsqrt", rsqrt, [](Exact x) { return 1 / std::sqrt(x); }},
      {"logSigmoid", logSigmoid, [](Exact x) { return -exactSoftplus(-x); }},
  };
  for (const Function& function : functions) {
    checkWithin4Ulp<float>(function);
    checkWithin4Ulp<double>(function);
  }
}

TEST_CASE("sigmoid and its relatives keep two derivatives accurate in both tails") {
  const std::vector<double> points = {-600, -40, -3, 0, 3, 40, 600};
  const auto exactly = [&](const std::function<Exact(Exact, Exact)>& formula) {
    std::vector<double> values;
    values.reserve(points.size());
    for (const double x : points)
      values.push_back(static_cast<double>(formula(exactSigmoid(x), exactSigmoid(-x))));
    return doubles(values);
  };
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles(points));
  const auto second = [&](const SDVariable& y) { return grad(grad(y, x), x); };
  CHECK(gives(grad(sigmoid(x), x), exactly([](Exact p, Exact q) { return p * q; }), 1e-14));
  CHECK(gives(second(sigmoid(x)), exactly([](Exact p, Exact q) { return p * q * (q - p); }), 1e-14));
  CHECK(gives(grad(softplus(x), x), exactly([](Exact p, Exact) { return p; }), 1e-14));
  CHECK(gives(second(softplus(x)), exactly([](Exact p, Exact q) { return p * q; }), 1e-14));
  CHECK(gives(grad(logSigmoid(x), x), exactly([](Exact, Exact q) { return q; }), 1e-14));
  CHECK(gives(second(logSigmoid(x)), exactly([](Exact p, Exact q) { return -p * q; }), 1e-14));
}
