#include <cmath>
#include <sstream>

#include "support/support.hpp"

namespace {

using Names = std::vector<std::string>;

/// The textbook regression through (0, 1), (1, 3), (2, 2) and (3, 6): y = 0.9 + 1.4 x, with a sum of squares
/// of 4.2.
struct Line {
  SameDiff sd;
  SDVariable x = sd.placeHolder("x", DataType::Float64, {-1});
  SDVariable y = sd.constant(doubles({1, 3, 2, 6}));
  SDVariable offset = sd.var("offset", NDArray::scalar(0.0));
  SDVariable slope = sd.var("slope", NDArray::scalar(0.0));
  SDVariable residuals = offset + slope * x - y;
  Arrays feeds = {{"x", doubles({0, 1, 2, 3})}};
};

}  // namespace

TEST_CASE("a line's fit has the covariance of linear regression, and leaves no nodes") {
  Line line;
  const std::string before = line.sd.summary();
  const LeastSquaresResult fit = fitLeastSquares(line.residuals, line.feeds);
  CHECK(fit.converged);
  CHECK(std::abs(fit.sumOfSquares - 4.2) < 1e-12);
  CHECK(near(line.slope.getArr(), NDArray::scalar(1.4), 1e-12));
  CHECK(fit.parameters == Names{"offset", "slope"});
  const NDArray inverse = doubles({2, 2}, {0.7, -0.3, -0.3, 0.2});
  CHECK(near(fit.covariance, 2.1 * inverse, 1e-12));
  CHECK((std::ostringstream() << fit)
            .str()
            .ends_with("2 degrees of freedom\n  offset = 0.9 ± 1.2\n  slope = 1.4 ± 0.65"));
  CHECK(near(fitLeastSquares(line.residuals, line.feeds, {.noise = 3}).covariance, 9 * inverse, 1e-12));
  CHECK(line.sd.summary() == before);
}

TEST_CASE("a parameter that the data do not determine is named, and the others keep their errors") {
  Line line;
  const SDVariable more = line.sd.var("more", doubles({1, 2}, {1e-8, 5}));
  const LeastSquaresResult fit = fitLeastSquares(line.residuals + 1e8 * more[{0, 0}], line.feeds);
  CHECK(fit.converged);
  CHECK(fit.undetermined == Names{"offset", "more[0, 0]", "more[0, 1]"});
  CHECK(equal(fit.standardErrors.at("more"), doubles({1, 2}, {infinity, infinity})));
  CHECK(near(fit.standardErrors.at("slope"), NDArray::scalar(std::sqrt(0.42)), 1e-9));
  CHECK(fit.degreesOfFreedom == 2);
}

TEST_CASE("a bound holds its parameter, and the others are fitted beside it") {
  Line line;
  line.slope.setArray(NDArray::scalar(GENERATE(-5.0, 1.0, 9.0)));
  const LeastSquaresResult fit =
      fitLeastSquares(line.residuals, line.feeds, {.bounds = {{line.slope, -2, 1}, {line.offset, 0}}});
  CHECK(fit.converged);
  CHECK(line.slope.getArr().toDouble() == 1);
  CHECK(near(line.offset.getArr(), NDArray::scalar(1.5), 1e-9));
  CHECK(fit.atBounds == Names{"slope"});
  CHECK(std::isnan(fit.standardErrors.at("slope").toDouble()));
  CHECK(near(fit.standardErrors.at("offset"), NDArray::scalar(std::sqrt(5.0 / 3 / 4)), 1e-9));

  CHECK(refuses([&] { fitLeastSquares(line.residuals, line.feeds, {.bounds = {{line.slope, 2, 1}}}); },
                "no value of \"slope\" lies"));
  CHECK(refuses([&] { fitLeastSquares(line.residuals, line.feeds, {{line.offset}, {{line.slope, 0}}}); },
                "is not among the vars"));
}

TEST_CASE("a fit does not depend on the units of its parameters or its residuals") {
  const double unit = GENERATE(1e-12, 1.0, 1e12);
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  SameDiff sd;
  const SDVariable t = sd.constant(NDArray::linspace(0, 4, 20, type));
  const SDVariable p = sd.var("p", doubles({10 * unit, 5 / unit}).castTo(type));
  CHECK(fitLeastSquares(p[0] * exp(-(p[1] * unit) * t) - 3 * unit * exp(-0.5 * t)).converged);
  CHECK(near(p.getArr(), doubles({3 * unit, 0.5 / unit}).castTo(type),
             type == DataType::Float32 ? 1e-5 : 1e-12));
}

TEST_CASE("a fit steps back from NaN and from errors, and reaches minima at which the Jacobian is singular") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 1}, {50}));
  CHECK(fitLeastSquares((GENERATE(true, false) ? log(x) : 2 * log(cholesky(x))) + 10).converged);
  CHECK(near(x.getArr(), doubles({1, 1}, {std::exp(-10)}), 1e-12));

  // Two problems of Moré, Garbow and Hillstrom: Freudenstein and Roth's, and Powell's singular one.
  const SDVariable u = sd.var("u", doubles({0.5, -2}));
  const LeastSquaresResult local = fitLeastSquares(
      stackAlong({u[0] - 13 + ((5 - u[1]) * u[1] - 2) * u[1], u[0] - 29 + ((u[1] + 1) * u[1] - 14) * u[1]}));
  CHECK(local.converged);
  CHECK(std::abs(local.sumOfSquares - 48.9842) < 1e-4);
  const SDVariable v = sd.var("v", doubles({3, -1, 0, 1}));
  CHECK(fitLeastSquares(stackAlong({v[0] + 10 * v[1], std::sqrt(5) * (v[2] - v[3]), square(v[1] - 2 * v[2]),
                                    std::sqrt(10) * square(v[0] - v[3])}))
            .converged);
  CHECK(near(v.getArr(), doubles({0, 0, 0, 0}), 0, 1e-6));
}

TEST_CASE("a fit says why it stopped, and has no errors unless it converged") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({-1.2, 1}));
  const SDVariable residuals = stackAlong({10 * (x[1] - square(x[0])), 1 - x[0], 0 * x[0] + 1});
  const LeastSquaresResult cut = fitLeastSquares(residuals, {}, {.maxIterations = 2});
  CHECK(cut.status == LeastSquaresStatus::MaxIterations);
  CHECK(equal(cut.standardErrors.at("x"), doubles({notANumber, notANumber})));
  const auto whileEarly = [&](const FitProgress& progress) {
    CHECK(near(sum(square(residuals)).eval(), NDArray::scalar(progress.loss), 1e-14));
    return progress.iterations < 3;
  };
  CHECK(fitLeastSquares(residuals, {}, {.callback = whileEarly}).status == LeastSquaresStatus::Stopped);
  CHECK(fitLeastSquares(abs(x - 0.3) + 1 + x / 2).status == LeastSquaresStatus::NoProgress);

  const NDArray before = x.getArr().dup();
  CHECK(
      refuses([&] { fitLeastSquares(log(x - 5), {}, {.bounds = {{x, 2}}}); }, "at the start, residual 0 is"));
  CHECK(equal(x.getArr(), before));
}

TEST_CASE("a fit comes down from a huge residual, and does not converge on a saddle or a plateau") {
  SameDiff sd;
  const SDVariable x = sd.constant(NDArray::linspace(0, 5, 20, DataType::Float64));
  const SDVariable p = sd.var("p", doubles({1, 12}));
  CHECK(fitLeastSquares(p[0] * exp(p[1] * x) - 2 * exp(0.3 * x)).converged);
  CHECK(near(p.getArr(), doubles({2, 0.3}), 1e-9));
  p.setArray(doubles({0, 0}));
  CHECK(fitLeastSquares(p[0] * (1 - exp(-p[1] * x)) - 2 * (1 - exp(-x))).status ==
        LeastSquaresStatus::NoProgress);
  p.setArray(doubles({1, 100}));
  CHECK(fitLeastSquares(p[0] * exp(-square(x - p[1])) - exp(-square(x - 2))).status ==
        LeastSquaresStatus::NoProgress);
}

TEST_CASE("parameters that only show together through an ODE are named") {
  SameDiff sd;
  const SDVariable t = sd.constant(NDArray::linspace(0, 5, 20, DataType::Float64));
  const SDVariable p = sd.var("p", doubles({0.2, 3, 1, 1}));
  const auto logistic = [&](const SDVariable&, const SDVariable& y) { return p[2] * y * (1 - y / p[1]); };
  const SDVariable seen = 3 / (1 + 9 * exp(-1.3 * t)) + 0.02 * sin(9 * t);
  const LeastSquaresResult fit =
      fitLeastSquares(p[3] * solveOde(p[0], t, logistic, {.stiff = GENERATE(false, true)}) - seen);
  CHECK(fit.converged);
  CHECK(fit.undetermined == Names{"p[0]", "p[1]", "p[3]"});
}
