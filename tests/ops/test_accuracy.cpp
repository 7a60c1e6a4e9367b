// The approximated functions against libm in long double, and polygamma against mpmath.

#include <algorithm>
#include <bit>
#include <cmath>
#include <fstream>
#include <numbers>
#include <random>

#include <nlohmann/json.hpp>

#include "support/support.hpp"

namespace {

using Exact = long double;

struct Function {
  std::string name;
  SDVariable (*ours)(const Argument&);
  Exact (*exact)(Exact);
  Exact (*least)(Exact x, Exact leastNormal) = nullptr;  // the least size whose ULP counts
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

/// ULPs of the exact result, or of `least` if that is larger.
template <class T>
double errorInUlp(T actual, Exact exact, Exact least) {
  const T rounded = static_cast<T>(exact);
  if (!std::isfinite(rounded))
    return actual == rounded || (std::isnan(actual) && std::isnan(rounded)) ? 0 : infinity;
  const Exact size = std::max({Exact{std::abs(rounded)}, Exact{std::numeric_limits<T>::min()}, least});
  const Exact ulp = std::ldexp(Exact{std::numeric_limits<T>::epsilon()}, std::ilogb(size));
  return std::isnan(actual) ? infinity : static_cast<double>(std::abs(actual - exact) / ulp);
}

/// Run with -s, these show the worst error.
template <class T>
void checkWithin4Ulp(const std::string& name, const SDVariable& result,
                     const std::function<Exact(std::size_t)>& exact,
                     const std::function<Exact(std::size_t)>& least = {}) {
  const auto y = result.eval().toVector<T>();
  double worst = 0;
  Exact worstResult = 0;
  for (std::size_t i = 0; i < y.size(); ++i) {
    const double error = errorInUlp(y[i], exact(i), least ? least(i) : 0);
    if (error > worst) std::tie(worst, worstResult) = std::pair(error, exact(i));
  }
  CAPTURE(name, sizeof(T), worstResult);
  CHECK(worst <= 4);
}

template <class T>
void checkUnary(const Function& function) {
  SameDiff sd;
  const std::vector<T> x = arguments<T>();
  const auto least = [&](std::size_t i) {
    return function.least == nullptr ? 0 : function.least(x[i], std::numeric_limits<T>::min());
  };
  checkWithin4Ulp<T>(
      function.name, function.ours(sd.var("x", NDArray::of({x.size()}, x))),
      [&](std::size_t i) { return function.exact(x[i]); }, least);
}

Exact exactLogAddExp(Exact a, Exact b) {
  if (std::isnan(a) || std::isnan(b)) return a + b;
  return a == b ? a + std::log(2.0L) : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

Exact exactMod(Exact a, Exact b) {
  const Exact rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T>
void checkBinary() {
  SameDiff sd;
  const std::vector<T> a = arguments<T>();
  std::vector<T> b = a;
  std::ranges::shuffle(b, std::mt19937(0));
  const SDVariable x = sd.var("a", NDArray::of({a.size()}, a));
  const SDVariable y = sd.var("b", NDArray::of({b.size()}, b));
  const auto by = [&](Exact (*exact)(Exact, Exact)) {
    return [&, exact](std::size_t i) { return exact(a[i], b[i]); };
  };
  checkWithin4Ulp<T>("pow", pow(x, y), by(powl));
  checkWithin4Ulp<T>("atan2", atan2(x, y), by(atan2l));
  checkWithin4Ulp<T>("hypot", hypot(x, y), by(hypotl));
  checkWithin4Ulp<T>("mod", mod(x, y), by(exactMod));
  checkWithin4Ulp<T>("logAddExp", logAddExp(x, y), by(exactLogAddExp), [](std::size_t) { return 1; });
}

template <class T>
void checkPolygamma(const nlohmann::json& each) {
  SameDiff sd;
  const auto x = each["x"].get<std::vector<T>>();
  const int order = each["order"];
  const auto exact = [&](std::size_t i) { return std::stold(each["values"][i].get<std::string>()); };
  // An even order has zeros, near which terms of about this size cancel.
  const auto least = [&](std::size_t i) {
    return order % 2 == 0 && x[i] < 2 ? std::tgamma(order + 1) / 100 : 0;
  };
  checkWithin4Ulp<T>("polygamma " + std::to_string(order),
                     polygamma(order, sd.var("x", NDArray::of({x.size()}, x))), exact, least);
}

/// In the lower tail, x is multiplied by a factor that is subnormal.
Exact timesSubnormal(Exact x, Exact leastNormal) { return std::isfinite(x) ? std::abs(x) * leastNormal : 0; }

Exact timesFactor(Exact x, Exact factor) { return factor == 0 ? 0 : x * factor; }

/// Where the tanh form's cubic is large, rounding it moves the small result by many of its own ULPs.
Exact ofArgument(Exact x, Exact /*leastNormal*/) { return std::isfinite(x) ? std::abs(x) / 2 : 0; }

Exact exactTanhGelu(Exact x) {
  return timesFactor(x, exactSigmoid(std::sqrt(8 / std::numbers::pi_v<Exact>) * (x + 0.044715L * x * x * x)));
}

/// Where even a long double underflows, by Laplace's continued fraction.
Exact exactLogNormalCdf(Exact x) {
  const Exact tail = std::erfc(std::abs(x) / std::sqrt(2.0L)) / 2;
  if (x > -100 || std::isnan(x)) return x > 0 ? std::log1p(-tail) : std::log(tail);
  Exact fraction = -x;
  for (int k = 20; k > 0; --k) fraction = -x + k / fraction;
  return -x * x / 2 - std::log(fraction * std::sqrt(2 * std::numbers::pi_v<Exact>));
}

Exact exactElu(Exact x, Exact alpha) { return x > 0 ? x : alpha * std::expm1(x); }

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
      {"log2", dodiff::log2, log2l},
      {"log10", dodiff::log10, log10l},
      {"cbrt", dodiff::cbrt, cbrtl},
      {"tgamma", dodiff::tgamma, tgammal},
      {"normalCdf", normalCdf, [](Exact x) { return std::erfc(-x / std::sqrt(2.0L)) / 2; }},
      {"logNormalCdf", logNormalCdf, exactLogNormalCdf},
      {"sqrt", dodiff::sqrt, sqrtl},
      {"rsqrt", rsqrt, [](Exact x) { return 1 / std::sqrt(x); }},
      {"logSigmoid", logSigmoid, [](Exact x) { return -exactSoftplus(-x); }},
      {"reciprocal", reciprocal, [](Exact x) { return 1 / x; }},
      {"softsign", softsign, [](Exact x) { return 1 / (1 / x + std::copysign(1.0L, x)); }},
      {"hardSigmoid", hardSigmoid, [](Exact x) { return std::clamp((x + 3) / 6, 0.0L, 1.0L); }},
      {"elu", [](const Argument& x) { return elu(x); }, [](Exact x) { return exactElu(x, 1); }},
      {"selu", selu, [](Exact x) { return 1.05070098735548049342L * exactElu(x, 1.67326324235437728482L); }},
      {"swish", swish, [](Exact x) { return timesFactor(x, exactSigmoid(x)); }, timesSubnormal},
      {"gelu", [](const Argument& x) { return gelu(x); },
       [](Exact x) { return timesFactor(x, std::erfc(-x / std::sqrt(2.0L)) / 2); }, timesSubnormal},
      {"gelu by tanh", [](const Argument& x) { return gelu(x, {true}); }, exactTanhGelu, ofArgument},
  };
  for (const Function& function : functions) {
    checkUnary<float>(function);
    checkUnary<double>(function);
  }
  checkBinary<float>();
  checkBinary<double>();
  const auto cases = nlohmann::json::parse(std::ifstream("fixtures/polygamma.json")).at("cases");
  for (const nlohmann::json& each : cases) {
    checkPolygamma<float>(each);
    checkPolygamma<double>(each);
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
