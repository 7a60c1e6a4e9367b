#include <cmath>
#include <numeric>
#include <random>
#include <stdexcept>

#include "support/support.hpp"

namespace {

using Numbers = std::vector<double>;
using Places = std::vector<std::int64_t>;

double rosenbrock(const Numbers& x) {
  double total = 0;
  for (std::size_t i = 0; i + 1 < x.size(); ++i) {
    const double valley = x[i + 1] - x[i] * x[i];
    total += 100 * valley * valley + (1 - x[i]) * (1 - x[i]);
  }
  return total;
}

Numbers rosenbrockGradient(const Numbers& x) {
  Numbers gradient(x.size());
  for (std::size_t i = 0; i + 1 < x.size(); ++i) {
    gradient[i] += -400 * x[i] * (x[i + 1] - x[i] * x[i]) - 2 * (1 - x[i]);
    gradient[i + 1] += 200 * (x[i + 1] - x[i] * x[i]);
  }
  return gradient;
}

Numbers rosenbrockHessian(const Numbers& x) {
  const std::size_t count = x.size();
  Numbers hessian(count * count);
  for (std::size_t i = 0; i + 1 < count; ++i) {
    hessian[i * count + i] += 1200 * x[i] * x[i] - 400 * x[i + 1] + 2;
    hessian[i * count + i + 1] = hessian[(i + 1) * count + i] = -400 * x[i];
    hessian[(i + 1) * count + i + 1] += 200;
  }
  return hessian;
}

Numbers normal(std::int64_t count, double deviation, std::uint64_t seed) {
  return NDArray::normal({count}, deviation, seed, DataType::Float64).toVector<double>();
}

/// The derivative, with those entries multiplied.
VectorFunction spoilt(const VectorFunction& derivative, const std::vector<std::size_t>& entries,
                      double factor) {
  return [=](const Numbers& x) {
    Numbers numbers = derivative(x);
    for (const std::size_t i : entries) numbers[i] *= factor;
    return numbers;
  };
}

using Curve = std::function<double(double)>;

GradCheckReport checkCurve(const Curve& f, const Curve& slope, double at, double factor = 1,
                           const GradCheckOptions& options = {}) {
  return checkGradients([&](const Numbers& x) { return f(x[0]); },
                        [&](const Numbers& x) { return Numbers{slope(x[0]) * factor}; }, {at}, options);
}

Report fails(const GradCheckReport& report) {
  return {!report && report.findings().wrong != 0, report.text()};
}
Report isInconclusive(const GradCheckReport& report) {
  return {!report && report.findings().wrong == 0 && report.text().starts_with("gradient check inconclusive"),
          report.text()};
}
Report says(const GradCheckReport& report, const std::string& words) {
  return {report.text().find(words) != std::string::npos, report.text()};
}

Numbers threeOfTwo(const Numbers& x) {
  return {x[0] * x[1], std::sin(x[0]) + 2 * x[1], std::exp(x[0] - 3 * x[1])};
}
Numbers threeOfTwoJacobian(const Numbers& x) {
  const double last = std::exp(x[0] - 3 * x[1]);
  return {x[1], x[0], std::cos(x[0]), 2, last, -3 * last};
}

double sine(double x) { return std::sin(x); }
double cosine(double x) { return std::cos(x); }

}  // namespace

TEST_CASE("a right gradient passes in at most six calls for each input") {
  const std::int64_t inputs = GENERATE(2, 10, 1000, 3000);
  std::int64_t calls = 0;
  const auto counted = [&](const Numbers& x) { return ++calls, rosenbrock(x); };
  const GradCheckReport report = checkGradients(counted, rosenbrockGradient, normal(inputs, 1, inputs));
  CHECK(report);
  CHECK(report.findings().checked == inputs);
  CHECK(report.findings().calls == calls);
  CHECK(calls <= 6 * inputs);
  CHECK(says(report, "in " + std::to_string(calls) + " calls"));
}

TEST_CASE("a small error in one element is named, with both numbers") {
  const std::int64_t inputs = GENERATE(10, 1000);
  const double error = GENERATE(1e-3, 1e-5, -3e-6);
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    const Numbers at = normal(inputs, 1, seed);
    const std::size_t element = (seed * 337 + 3) % at.size();
    const GradCheckReport report =
        checkGradients(rosenbrock, spoilt(rosenbrockGradient, {element}, 1 + error), at);
    REQUIRE(report.findings().wrong == 1);
    const GradComparison& worst = report.findings().worst.at(0);
    const double right = rosenbrockGradient(at)[element];
    CHECK(worst.index == Places{static_cast<std::int64_t>(element)});
    CHECK(worst.symbolic == right * (1 + error));
    CHECK(std::abs(worst.numerical - right) <= std::min(worst.uncertainty, 1e-7 * std::abs(right)));
  }
}

TEST_CASE("the tolerance is what it says") {
  CHECK(checkCurve(sine, cosine, 1.3, 1 + 0.9e-6));
  CHECK(fails(checkCurve(sine, cosine, 1.3, 1 + 1.1e-6)));
  CHECK(checkCurve(sine, cosine, 1.3, 1.009, {.tolerance = 0.01}));
  CHECK(fails(checkCurve(sine, cosine, 1.3, 1.011, {.tolerance = 0.01})));
  CHECK(checkCurve(sine, cosine, 1.3, 1, {.tolerance = 1e-10}));
  CHECK(fails(checkCurve(sine, cosine, 1.3, 1 + 3e-10, {.tolerance = 1e-10})));
  CHECK(isInconclusive(checkCurve(sine, cosine, 1.3, 1, {.tolerance = 1e-17})));
}

TEST_CASE("a narrow feature far from 0 is not stepped over") {
  const double trend = GENERATE(0.0, 1.0);
  const auto pulse = [](double t) { return std::exp(-std::pow((t - 1.2e9) / 0.1, 2)); };
  const auto f = [&](double t) { return trend * (t - 1.2e9) + pulse(t); };
  const auto slope = [&](double t) { return trend - 200 * (t - 1.2e9) * pulse(t); };
  const double at = 1.2e9 + 0.05;
  CHECK(checkCurve(f, slope, at));
  CHECK(fails(checkCurve(f, slope, at, 1.00001)));
  CHECK(fails(checkCurve(f, [&](double) { return trend + 0.01; }, at)));
  CHECK(fails(checkCurve(f, [&](double) { return trend; }, at)));
  CHECK(checkCurve(sine, cosine, 1e9));
  CHECK(fails(checkCurve(sine, cosine, 1e9, 0)));
}

TEST_CASE("on a bound, the differences are one-sided") {
  const bool throws = GENERATE(false, true);
  const double side = GENERATE(1.0, -1.0);
  const double bound = GENERATE(0.0, 2.0);
  const auto f = [&](const Numbers& x) {
    double total = 0;
    for (const double each : x) {
      const double inside = side * (each - bound);
      if (inside < 0 && throws) throw 1;
      total += inside < 0 ? notANumber : 2 * inside + std::exp(inside);
    }
    return total;
  };
  const auto gradient = [&](Numbers x) {
    for (double& each : x) each = side * (2 + std::exp(side * (each - bound)));
    return x;
  };
  Numbers at(10, bound);
  at[9] += side;
  const GradCheckReport report = checkGradients(f, gradient, at);
  CHECK(report);
  CHECK(report.findings().checked == 10);
  CHECK(checkGradients(f, spoilt(gradient, {0, 1, 2, 3, 4, 5, 6, 7, 8}, -100), at).findings().wrong == 9);
  CHECK(fails(checkGradients(f, spoilt(gradient, {4}, 1 + 5e-6), at)));
}

TEST_CASE("a check with too few verdicts does not pass") {
  const auto absolutes = [](const Numbers& x) {
    return std::accumulate(x.begin(), x.end(), 0.0,
                           [](double sum, double each) { return sum + std::abs(each); });
  };
  const auto signs = [](Numbers x) {
    for (double& each : x) each = each < 0 ? -1 : 1;
    return x;
  };
  CHECK(checkGradients(absolutes, signs, {1, -2, 0}).findings().atKinks == 1);
  CHECK(checkGradients(absolutes, signs, {1, -2, 0}));
  CHECK(isInconclusive(checkGradients(absolutes, signs, {1, 0, 0})));

  const auto each = [](const Numbers& x) { return Numbers{std::abs(x[0]), std::abs(x[1]), std::abs(x[2])}; };
  const auto diagonal = [](const Numbers&) { return Numbers{1, 0, 0, 0, 1, 0, 0, 0, 1}; };
  CHECK(isInconclusive(checkJacobian(each, diagonal, {1, 0, 0})));

  const auto logarithm = [](double x) { return std::log(x); };
  CHECK(says(checkCurve(logarithm, [](double x) { return 1 / x; }, -1), "at the point itself"));
  CHECK(
      isInconclusive(checkCurve([](double x) { return std::sqrt(x); }, [](double) { return infinity; }, 0)));
}

TEST_CASE("a derivative that rounding hides does not pass") {
  const auto f = [](const Numbers& x) { return x[0] * x[0] + x[1] * x[1] + 1e-11 * std::sin(x[2]); };
  const auto gradient = [](const Numbers& x) { return Numbers{2 * x[0], 2 * x[1], 1e-11 * std::cos(x[2])}; };
  const auto raised = [&](const Numbers& x) { return 1 + f(x); };
  const GradCheckReport report = checkGradients(raised, gradient, {1, 2, 0.5});
  CHECK(isInconclusive(report));
  CHECK(says(report, "gradient[2]"));
  CHECK(checkGradients(raised, gradient, {1, 2, 0.5}, {.tolerance = 0.01}));
  CHECK(fails(checkGradients(raised, spoilt(gradient, {2}, -1), {1, 2, 0.5})));
}

TEST_CASE("a function in single precision is checked to the tolerance that it allows") {
  const auto single = [](double x) { return 3 + std::sin(static_cast<float>(x)); };
  const auto mixed = [&](double x) { return single(x) + x / 10; };
  const auto mixedSlope = [](double x) { return std::cos(x) + 0.1; };
  for (int i = -100; i < 100; ++i) {
    const double at = i / 77.0;
    CAPTURE(at);
    CHECK(checkCurve(single, cosine, at).findings().wrong == 0);
    CHECK(checkCurve(mixed, mixedSlope, at).findings().wrong == 0);
    CHECK(checkCurve(single, cosine, at, 1, {.tolerance = 1e-3}));
    CHECK(fails(checkCurve(single, cosine, at, 1.01)));
    CHECK(fails(checkCurve(single, cosine, at, 0)));
    CHECK(fails(checkCurve(mixed, [](double) { return 0.1; }, at, 1, {.tolerance = 1e-3})));
  }
}

TEST_CASE("slopes that are tiny where they are checked still count") {
  const auto logSumExp = [](const Numbers& x) {
    return std::log(std::accumulate(x.begin(), x.end(), 0.0,
                                    [](double sum, double each) { return sum + std::exp(each); }));
  };
  const auto softmax = [&](Numbers x) {
    const double total = logSumExp(x);
    for (double& each : x) each = std::exp(each - total);
    return x;
  };
  const Numbers at = {20, 0, -5, -40, 19};
  CHECK(checkGradients(logSumExp, softmax, at));
  for (std::size_t i = 0; i < at.size(); ++i)
    CHECK_FALSE(checkGradients(logSumExp, spoilt(softmax, {i}, 1 + 5e-6), at));

  for (const double offset : {0.0, 1e-15, 1e-9})
    CHECK(checkGradients(rosenbrock, rosenbrockGradient, {1, 1 + offset, 1 - offset}));
}

TEST_CASE("the Jacobian of a peak that is fitted to data passes, tails and all") {
  const Numbers noise = normal(200, 0.05, 1);
  const auto shapeAt = [](std::size_t i, const Numbers& p) {
    const double z = (static_cast<double>(i) - p[1]) / p[2];
    return std::pair(z, std::exp(-z * z / 2));
  };
  const auto residuals = [&](const Numbers& p) {
    Numbers all = noise;
    for (std::size_t i = 0; i < all.size(); ++i)
      all[i] += p[0] * shapeAt(i, p).second - 3 * shapeAt(i, {3, 90, 5}).second;
    return all;
  };
  const auto jacobian = [&](const Numbers& p) {
    Numbers all;
    for (std::size_t i = 0; i < noise.size(); ++i) {
      const auto [z, shape] = shapeAt(i, p);
      all.insert(all.end(), {shape, p[0] * shape * z / p[2], p[0] * shape * z * z / p[2]});
    }
    return all;
  };
  CHECK(checkJacobian(residuals, jacobian, {2.5, 91.3, 6}));
  CHECK(fails(checkJacobian(residuals, spoilt(jacobian, {3 * 110 + 2}, 1 + 5e-6), {2.5, 91.3, 6})));
}

TEST_CASE("a slope of 0 does not pass where the function varies in its last digits") {
  const auto zero = [](const Numbers&) { return Numbers{0}; };
  for (int quarters = -24; quarters < 24; ++quarters) {
    const double at = quarters / 4.0;
    CAPTURE(at);
    CHECK(isInconclusive(
        checkGradients([](const Numbers& x) { return 1e14 + std::sin(x[0]); }, zero, {at + 0.1})));
    // A flat tail, and a constant with rounding in it, are right to have it.
    CHECK(checkGradients([](const Numbers& x) { return std::tanh(x[0]); }, zero, {at + 26}));
    const auto one = [](const Numbers& x) {
      return std::pow(std::sin(x[0]), 2) + std::pow(std::cos(x[0]), 2);
    };
    CHECK(checkGradients(one, zero, {at}));
  }
}

TEST_CASE("each output counts, whatever its units") {
  const double unit = GENERATE(1e-6, 1e-20, 1e12);
  const auto f = [&](const Numbers& x) { return Numbers{x[0] * x[1], unit * (x[0] + x[1] * x[1])}; };
  const auto jacobian = [&](const Numbers& x) { return Numbers{x[1], x[0], unit, unit * 2 * x[1]}; };
  CHECK(checkJacobian(f, jacobian, {1.5, 0.7}));
  CHECK(checkJacobian(f, spoilt(jacobian, {2, 3}, -1), {1.5, 0.7}).findings().pattern ==
        "all wrong entries are in row 1, and the sign is wrong");
  CHECK(checkJacobian(f, spoilt(jacobian, {1}, 1 + 5e-6), {1.5, 0.7}).findings().worst.at(0).index ==
        Places{0, 1});
}

TEST_CASE("a Hessian is checked as the Jacobian of a gradient") {
  const Numbers at = normal(200, 1, 3);
  const GradCheckReport report = checkJacobian(rosenbrockGradient, rosenbrockHessian, at);
  CHECK(report);
  CHECK(report.findings().checked == 200 * 200);
  CHECK(report.findings().calls <= 7 * 200);
  const GradCheckReport forgotten =
      checkJacobian(rosenbrockGradient, spoilt(rosenbrockHessian, {7 * 200 + 8}, 0), at);
  CHECK(says(forgotten, "jacobian[7, 8]"));
  CHECK(forgotten.findings().pattern == "the derivative is given as 0");
}

TEST_CASE("a report tells the pattern of the wrong entries") {
  const auto patternOf = [](const VectorFunction& jacobian) {
    const GradCheckReport report = checkJacobian(threeOfTwo, jacobian, {0.3, 0.8});
    CHECK(fails(report));
    CHECK(says(report, report.findings().pattern));
    return report.findings().pattern;
  };
  const auto byColumns = [](const Numbers& x) {
    const Numbers rows = threeOfTwoJacobian(x);
    return Numbers{rows[0], rows[2], rows[4], rows[1], rows[3], rows[5]};
  };
  const VectorFunction right = threeOfTwoJacobian;
  CHECK(patternOf(byColumns).starts_with("the Jacobian is transposed"));
  CHECK(patternOf(spoilt(right, {0, 1, 2, 3, 4, 5}, -1)) == "the sign is wrong");
  CHECK(patternOf(spoilt(right, {0, 1, 2, 3, 4, 5}, 0.37))
            .ends_with("constant factor: 0.37 times the right value"));
  CHECK(patternOf(spoilt(right, {3}, 0.5)).ends_with("0.5 times the right value"));
  CHECK(patternOf(spoilt(spoilt(right, {1}, 3), {3, 5}, 2)) == "all wrong entries are in column 1");
  CHECK(patternOf(spoilt(spoilt(right, {4}, 3), {5}, 2)) == "all wrong entries are in row 2");
  CHECK(patternOf(spoilt(spoilt(right, {0}, 3), {5}, 2)).empty());
  CHECK(patternOf(spoilt(right, {3}, 1.2345)).empty());
  CHECK(patternOf(spoilt(right, {3}, notANumber)).empty());
}

TEST_CASE("very many inputs move along directions, unless every element is asked for") {
  const Numbers at = normal(5001, 1, 1);
  const GradCheckReport report = checkGradients(rosenbrock, rosenbrockGradient, at);
  CHECK(report);
  CHECK(report.findings().calls < 100);
  CHECK(says(report, "everyElement"));
  const GradCheckReport wrong = checkGradients(rosenbrock, spoilt(rosenbrockGradient, {4321}, 1.001), at);
  CHECK(wrong.findings().worst.at(0).index == Places{4321});
  CHECK(checkGradients(rosenbrock, rosenbrockGradient, at, {.everyElement = true}).findings().checked ==
        5001);
}

TEST_CASE("a plain check refuses what makes no sense") {
  const Numbers at = {1, 2};
  const auto refusesOptions = [&](const GradCheckOptions& options, const std::string& words) {
    return refuses([&] { checkGradients(rosenbrock, rosenbrockGradient, at, options); }, words);
  };
  CHECK(refusesOptions({.order = 2}, "checkJacobian"));
  CHECK(refusesOptions({.exempt = {"mine"}}, "are for graphs"));
  for (const double tolerance : {0.0, -1.0, 1.0, notANumber})
    CHECK(refusesOptions({.tolerance = tolerance}, "above 0"));
  CHECK(refuses([&] { checkGradients(rosenbrock, rosenbrockGradient, {}); },
                "checkGradients: the point has no inputs"));
  CHECK(refuses([&] { checkGradients(rosenbrock, rosenbrockGradient, {1, infinity}); },
                "input 1 of the point is inf"));
  CHECK(refuses([&] { checkGradients(rosenbrock, nullptr, at); }, "gradient is an empty function"));
  CHECK(refuses([&] { checkGradients(rosenbrock, threeOfTwo, at); }, "returned 3 numbers for 2 inputs"));
  CHECK(refuses([&] { checkJacobian(threeOfTwo, threeOfTwo, at); }, "3 outputs by 2 inputs make 6"));

  const auto throwing = [](const Numbers&) -> double { throw std::domain_error("no such state"); };
  CHECK(refuses([&] { checkGradients(throwing, rosenbrockGradient, at); },
                "f throws at the point itself: no such state"));
  const auto shrinking = [&](const Numbers& x) { return x == at ? threeOfTwo(x) : x; };
  CHECK(refuses([&] { checkJacobian(shrinking, threeOfTwoJacobian, at); },
                "3 numbers at the point, but 2 at another"));
}

TEST_CASE("the matchers take plain functions") {
  CHECK_THAT(rosenbrockGradient, IsGradientOf(rosenbrock, {0.3, 0.8}));
  CHECK_THAT([](const Numbers& x) { return threeOfTwoJacobian(x); }, IsJacobianOf(threeOfTwo, {0.3, 0.8}));
  CHECK_THAT(spoilt(rosenbrockGradient, {1}, 1.001),
             IsGradientOf(rosenbrock, {0.3, 0.8}, {.tolerance = 0.01}));
  const IsJacobianOf matcher(threeOfTwo, {0.3, 0.8});
  CHECK_FALSE(matcher.match(spoilt(threeOfTwoJacobian, {4}, -1)));
  CHECK(matcher.describe().find("jacobian[2, 0]") != std::string::npos);
}

TEST_CASE("a narrow feature is not diluted by the trend that it sits on") {
  constexpr double centre = 1.2e9;
  const auto z = [](double t) { return (t - centre) / 0.1; };
  const auto pulse = [&](double t) { return std::exp(-z(t) * z(t)); };
  const auto one = [](double) { return 1.0; };
  const double at = centre + 0.05;
  CHECK(fails(checkCurve([&](double t) { return t + pulse(t); }, one, at)));
  CHECK(fails(checkCurve([&](double t) { return t - centre + std::tanh(z(t)) / 10; }, one, at)));
  CHECK(fails(checkCurve([&](double t) { return t - centre + pulse(t) / 1e4; }, one, at)));
  CHECK(fails(checkCurve([&](double t) { return pulse(t) + std::pow(t - centre + 5, 2); },
                         [](double t) { return 2 * (t - centre + 5); }, at)));
  const auto wave = [&](double t) { return (t - centre) * pulse(t); };
  CHECK(checkCurve(wave, one, centre));
  CHECK(fails(checkCurve(wave, one, centre, 0)));
}

TEST_CASE("a small derivative beside large ones cannot be left out, nor be wrong") {
  const auto checkWith = [](double slope, double given) {
    return checkGradients([=](const Numbers& x) { return 1e6 * x[0] * x[0] + slope * x[1]; },
                          [=](const Numbers& x) { return Numbers{2e6 * x[0], given}; }, {1, 1});
  };
  CHECK(checkWith(0, 0));
  CHECK(fails(checkWith(1e-4, 0)));
  CHECK_FALSE(checkWith(1e-7, -1e-7));

  const auto f = [](const Numbers& x) { return Numbers{x[0] * x[1], 1e6 + 1e-6 * std::sin(x[0]) + x[1]}; };
  const auto jacobian = [](const Numbers& x) { return Numbers{x[1], x[0], 1e-6 * std::cos(x[0]), 1}; };
  CHECK_FALSE(checkJacobian(f, spoilt(jacobian, {2}, 1.01), {1, 2}));
}

TEST_CASE("random directions do not lose the inputs that are on a bound") {
  const auto checkWith = [](double upper, double factor) {
    const auto f = [=](const Numbers& x) {
      double total = 0;
      for (const double each : x) total += each < 0 || each > upper ? notANumber : 3 * each + each * each;
      return total;
    };
    const auto gradient = [](Numbers x) {
      for (double& each : x) each = 3 + 2 * each;
      return x;
    };
    Numbers at(6000, 1);
    std::fill_n(at.begin(), 3000, 0);
    return checkGradients(f, spoilt(gradient, {1234}, factor), at);
  };
  CHECK(checkWith(2, 1));
  CHECK(checkWith(2, -100).findings().worst.at(0).index == Places{1234});
  CHECK(isInconclusive(checkWith(1, -100)));
}

TEST_CASE("a NaN on a kink does not pass, and the report says where the kink is") {
  const auto f = [](const Numbers& x) { return std::hypot(x[0], x[1]) + x[2] + x[3] + x[4]; };
  const auto gradient = [](const Numbers& x) {
    return Numbers{x[0] / std::hypot(x[0], x[1]), x[1] / std::hypot(x[0], x[1]), 1, 1, 1};
  };
  const GradCheckReport report = checkGradients(f, gradient, {0, 0, 1, 1, 1});
  CHECK(isInconclusive(report));
  CHECK(says(report, "2, such as gradient[0]"));
}
