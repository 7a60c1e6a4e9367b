// The problems of fixtures/make_solvers.py.

#include <numbers>

#include "support/files.hpp"
#include "support/support.hpp"

namespace {

using In = const SDVariable&;

SDVariable negativeCurvature(In u) {
  const SDVariable padded = pad(u, {{1, 1}});
  return 2 * u - padded[Slice{0, -2}] - padded[Slice{2}];
}

/// In both modes.
void checkAgainstScipy(const std::string& name, const Mapping& solve, double tolerance) {
  const Arrays scipy = loadArrays("fixtures/solvers.npz");
  SameDiff sd;
  const SDVariable p = sd.var("p", scipy.at(name + "/p"));
  const SDVariable y = solve(p);
  const SDVariable slopes = sd.constant(scipy.at(name + "/jacobian"));
  const SDVariable weights = sd.constant(NDArray::normal(y.shape(), 1, 0, DataType::Float64));
  CAPTURE(name);
  CHECK(near(y.eval(), scipy.at(name + "/value"), tolerance, tolerance));
  CHECK(near(jacobian(y, p).eval(), slopes.eval(), tolerance, tolerance));
  CHECK(near(vjp(y, p, weights).eval(), sumTo(expandDims(weights, -1) * slopes, p).eval(), tolerance));
}

}  // namespace

TEST_CASE("ODEs have SciPy's values and derivatives") {
  const auto lotkaVolterra = [](In p) {
    const auto slope = [&](In, In y) {
      return stackAlong({y[0] * (p[0] - p[1] * y[1]), y[1] * (p[3] * y[0] - p[2])});
    };
    return solveOde(onesLike(p[Slice{2}]), NDArray::linspace(0, 10, 11, DataType::Float64), slope,
                    {1e-10, 1e-12});
  };
  checkAgainstScipy("lotka_volterra", lotkaVolterra, 1e-7);
  const auto vanDerPol = [](In p) {
    const auto slope = [&](In, In y) {
      return stackAlong({y[1], p[0] * ((1 - square(y[0])) * y[1] - y[0])});
    };
    return solveOde(stackAlong({p[1], zerosLike(p[1])}), doubles({0, 0.5, 1.2}), slope, {1e-9, 1e-11, true});
  };
  checkAgainstScipy("van_der_pol", vanDerPol, 1e-6);
}

TEST_CASE("roots and linear systems have SciPy's values and derivatives") {
  const auto bratu = [](In p) {
    const SDVariable guess = p.sameDiff().constant(NDArray::zeros({9}, DataType::Float64));
    return findRoot(guess, [&](In u) { return negativeCurvature(u) - p[0] * exp(p[1] * u); });
  };
  checkAgainstScipy("bratu", bratu, 1e-8);
  const auto screened = [](In p) {
    return conjugateGradient(sin(p[1] * NDArray::linspace(0, 29, 30, DataType::Float64)),
                             [&](In u) { return negativeCurvature(u) + p[0] * u; });
  };
  checkAgainstScipy("screened", screened, 1e-7);
}

TEST_CASE("a fit through an ODE has the values and the covariance of SciPy's curve_fit") {
  const Arrays scipy = loadArrays("fixtures/solvers.npz");
  const CsvTable table = loadCsv("../examples/data/kinetics.csv");
  SameDiff sd;
  const SDVariable p = sd.var("p", doubles({1, 0.1, 1}));
  const auto slope = [&](In, In y) { return stackAlong({-p[0] * y[0], p[0] * y[0] - p[1] * y[1]}); };
  const NDArray times = table.numbers({"minutes"}, {DataType::Float64}).reshape({-1});
  const SDVariable path = solveOde(stackAlong({p[2], zerosLike(p[2])}), times, slope);
  const LeastSquaresResult fit = fitLeastSquares(path - table.numbers({"A", "B"}, {DataType::Float64}));
  CHECK(near(p.getArr(), scipy.at("kinetics/value"), 1e-5));
  CHECK(near(fit.covariance, scipy.at("kinetics/covariance"), 1e-4));
}

TEST_CASE("a graph of solvers is saved, and has its derivatives when it is loaded") {
  SameDiff sd;
  const SDVariable a = sd.var("a", NDArray::scalar(4.0));
  const SDVariable root = findRoot(a, [&](In x) { return x * x - a; });
  const SDVariable share = conjugateGradient(onesLike(a), [&](In x) { return root * x; });
  const SDVariable y = solveOde(a, doubles({0, 2}), [&](In, In x) { return share * x; }, {1e-10, 1e-12})[-1];
  grad(y, a).rename("slope");
  const Folder folder;
  save(sd, folder / "model");

  // y is a exp(2 / sqrt(a)).
  const SameDiff loaded = load(folder / "model");
  const SDVariable slope = loaded.getVariable("slope");
  CHECK(near(slope.eval(), NDArray::scalar(std::numbers::e / 2), 1e-8));
  CHECK(near(grad(slope, loaded.getVariable("a")).eval(), NDArray::scalar(0.0), 0, 1e-8));
}
