#include <cmath>
#include <sstream>

#include "support/support.hpp"

namespace {

const std::vector<double> samples = {
    0,    -0.0, 0.5,  -0.5,  0.49999999999999994, 1,      1.5,      -2.5,      3,
    -7.3, 1e-9, 1e15, 1e308, 0x1p52 + 1,          1e-310, infinity, -infinity, notANumber};

/// f on Reals that are variables, and on those that are numbers, against f on doubles. Each pair of samples
/// is an argument. Where `rounding` is 0, the sign of a zero counts too.
template <class Function>
void checkAgainstDoubles(const std::string& name, const Function& f, double rounding) {
  SameDiff sd;
  const std::vector<Real> x = toReals(sd.placeHolder("x", DataType::Float64, {2}));
  const SDVariable y = fromReal(sd, f(x[0], x[1]));
  std::vector<double> expected, ofVariables, ofNumbers;
  for (const double a : samples) {
    for (const double b : samples) {
      expected.push_back(f(a, b));
      ofVariables.push_back(y.eval({{"x", doubles({a, b})}}).toDouble());
      ofNumbers.push_back(f(Real(a), Real(b)).number().value_or(12345));
    }
  }
  CAPTURE(name);
  for (const auto& values : {ofVariables, ofNumbers}) {
    CHECK(near(doubles(values), doubles(expected), rounding, rounding == 0 ? 0 : 1e-322));
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (rounding == 0 && expected[i] == 0) REQUIRE(std::signbit(values[i]) == std::signbit(expected[i]));
    }
  }
}

/// As one would write it for doubles or for Jets.
template <class T>
T rosenbrock(const T* x, int count) {
  using std::pow;
  T total(0);
  for (int i = 0; i + 1 < count; ++i)
    total += T(100) * pow(x[i + 1] - x[i] * x[i], 2) + (1.0 - x[i]) * (1 - x[i]);
  return total;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
#define DODIFF_UNARY(f, rounding) \
  checkAgainstDoubles(#f, [](const auto& a, const auto&) { return f(a); }, rounding)
#define DODIFF_BINARY(f, rounding) \
  checkAgainstDoubles(#f, [](const auto& a, const auto& b) { return f(a, b); }, rounding)
// NOLINTEND(bugprone-macro-parentheses)

TEST_CASE("Real has the functions of <cmath>, with their conventions") {
  using namespace std;
  DODIFF_UNARY(abs, 0);
  DODIFF_UNARY(fabs, 0);
  DODIFF_UNARY(ceil, 0);
  DODIFF_UNARY(floor, 0);
  DODIFF_UNARY(trunc, 0);
  DODIFF_UNARY(round, 0);
  DODIFF_UNARY(nearbyint, 0);
  DODIFF_UNARY(rint, 0);
  DODIFF_UNARY(sqrt, 0);
  DODIFF_UNARY(cbrt, 2e-15);
  DODIFF_UNARY(exp, 2e-15);
  DODIFF_UNARY(exp2, 2e-15);
  DODIFF_UNARY(expm1, 2e-15);
  DODIFF_UNARY(log, 2e-15);
  DODIFF_UNARY(log2, 2e-15);
  DODIFF_UNARY(log10, 2e-15);
  DODIFF_UNARY(log1p, 2e-15);
  DODIFF_UNARY(sin, 2e-15);
  DODIFF_UNARY(cos, 2e-15);
  DODIFF_UNARY(tan, 2e-15);
  DODIFF_UNARY(asin, 2e-15);
  DODIFF_UNARY(acos, 2e-15);
  DODIFF_UNARY(atan, 2e-15);
  DODIFF_UNARY(sinh, 2e-15);
  DODIFF_UNARY(cosh, 2e-15);
  DODIFF_UNARY(tanh, 2e-15);
  DODIFF_UNARY(asinh, 2e-15);
  DODIFF_UNARY(acosh, 2e-15);
  DODIFF_UNARY(atanh, 2e-15);
  DODIFF_UNARY(erf, 2e-15);
  DODIFF_UNARY(erfc, 2e-15);
  DODIFF_UNARY(lgamma, 2e-15);
  DODIFF_UNARY(tgamma, 2e-15);
  DODIFF_BINARY(pow, 1e-15);
  DODIFF_BINARY(hypot, 1e-15);
  DODIFF_BINARY(atan2, 1e-15);
  DODIFF_BINARY(fmod, 0);
  DODIFF_BINARY(remainder, 0);
  DODIFF_BINARY(fmax, 1e-15);
  DODIFF_BINARY(fmin, 1e-15);
  DODIFF_BINARY(fdim, 0);
  checkAgainstDoubles("copysign", [](const auto& a, const auto& b) { return copysign(a, b); }, 0);
  checkAgainstDoubles(
      "ldexp", [](const auto& a, const auto& b) { return ldexp(a, 1100) + scalbn(b, -3); }, 0);
  checkAgainstDoubles("modf", [](const auto& a, auto whole) { return modf(a, &whole) * 3 + 0.0; }, 0);
  checkAgainstDoubles(
      "tests",
      [](const auto& a, const auto& b) {
        return where(isnan(a) || (isinf(b) && !signbit(b)), a, where(isfinite(a), b, 2.0));
      },
      0);
  checkAgainstDoubles(
      "comparisons",
      [](const auto& a, const auto& b) {
        return where(a < b, -a, where(a >= b && a != 3, +b, where(a == b, a / b, 1.0)));
      },
      0);
}

TEST_CASE("fma, lerp, hypot, max and min work on Real") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1 + 0x1p-30, 3}));
  const Real a(x[0]);
  const Real b(x[1]);
  using std::max;
  using std::min;
  const std::vector<Real> results = {fma(a, a, -(a * a)), fma(b, 1e300, 1), lerp(a, b, 1),
                                     hypot(b, 4, 12),     max(a, b),        min(a, Real(0))};
  CHECK(gives(fromReals(sd, results), doubles({0x1p-60, 3e300, 3, 13, 3, 0}), 1e-15));
  CHECK(gives(grad(fromReal(sd, fma(a, b, b)), x), doubles({3, 2 + 0x1p-30})));
}

TEST_CASE("a templated function has on Real the derivatives that it has on doubles") {
  const std::vector<double> at = {-1.2, 1, 0.3, 2};
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles(at));
  const SDVariable y = fromReal(sd, rosenbrock(toReals(x).data(), 4));
  CHECK(gives(y, NDArray::scalar(rosenbrock(at.data(), 4)), 1e-15));
  const auto slope = [&](const std::vector<double>& point) {
    x.setArray(doubles(point));
    return grad(y, x).eval().toVector<double>();
  };
  CHECK(checkGradients([](const std::vector<double>& point) { return rosenbrock(point.data(), 4); }, slope,
                       at));
}

TEST_CASE("Real's functions keep their slopes at 0, and a side that is not chosen spoils none") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(0.0));
  const Real a(x);
  for (const Real& y :
       {fmod(a, 2), remainder(a, 2), fmax(a, notANumber), where(a > 0, sqrt(a), a), lerp(0, 1, a)})
    CHECK(gives(grad(fromReal(sd, y), x), NDArray::scalar(1.0)));
}

TEST_CASE("Reals come from and go to Float64 variables of one graph") {
  SameDiff sd;
  const std::vector<Real> reals = toReals(sd.var("x", doubles({2, 2}, {1, 2, 3, 4})));
  CHECK(gives(fromReals(sd, {reals[2], 0.5}), doubles({3, 0.5})));
  CHECK(gives(fromReals(sd, {}), doubles({0}, {})));
  CHECK(std::numeric_limits<Real>::epsilon() == 0x1p-52);
  CHECK((std::ostringstream() << Real(2) * 3).str() == "6");

  CHECK(refuses([&] { toReals(sd.var("single", NDArray::ones({2}))); }, "must be Float64"));
  CHECK(refuses([&] { toReals(sd.placeHolder("open", DataType::Float64, {-1})); }, "not known"));
  CHECK(refuses([&] { Real{sd.getVariable("x")}.number(); }, "rank 0"));
  SameDiff other;
  const Real foreign(other.var("y", NDArray::scalar(1.0)));
  CHECK(refuses([&] { reals[0] + foreign; }, "test_real.cpp:"));
  CHECK(refuses([&] { fromReals(sd, {foreign}); }, "another SameDiff"));
}

namespace {

template <class T>
T mixed(const T& x, bool isOn) {
  using std::clamp;
  T y = dodiff::where(x > 0, 1, 0) / 2 + dodiff::where(isOn && x > 1, x, 0) +
        dodiff::where(x > 5 || !isOn, 8, 0);
  ++y;
  return y + clamp(x, T(0), T(2));
}

}  // namespace

TEST_CASE("where, plain truths, ++ and clamp mean the same for a Real as for a double") {
  SameDiff sd;
  const Real x(sd.var("x", NDArray::scalar(3.0)));
  CHECK(mixed(3.0, true) == 6.5);
  CHECK(mixed(3.0, false) == 11.5);
  const std::array both = {mixed(x, true), mixed(x, false)};
  CHECK(equal(fromReals(sd, both).eval(), doubles({6.5, 11.5})));
}
