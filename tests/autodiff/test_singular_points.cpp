// Where a zero slope meets an infinite one, a derivative is right, or else not finite.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/files.hpp"
#include "support/support.hpp"

namespace {

using In = const SDVariable&;
using Function = std::function<SDVariable(In)>;

/// Whether each element is the true one or is not finite, in a plan and in the reference evaluator.
Report isNeverWrong(In derivative, const NDArray& truth) {
  for (const NDArray& value : {derivative.eval(), evaluateReference({derivative})[0]}) {
    const auto isFine = [](double given, double right) {
      return !std::isfinite(given) || std::abs(given - right) < 1e-5;
    };
    if (!std::ranges::equal(value.castTo(DataType::Float64).toVector<double>(), truth.toVector<double>(),
                            isFine))
      return near(value.castTo(DataType::Float64), truth, 0, 1e-5);
  }
  return {true, ""};
}

SDVariable once(In x, const Function& step) {
  return scan({x}, {},
              [&](const SDVariables& carry, const SDVariables&) { return Scanned{{step(carry[0])}}; },
              {.length = 1})
      .carry[0];
}

}  // namespace

TEST_CASE("a smooth slope that passes through 0 does not hide an infinite one") {
  struct Case {
    const char* name;
    Function function;
    double at, slope;
  };
  const Function root = [](In s) { return sqrt(s); };
  const std::vector<Case> cases = {
      {"cos of sqrt", [](In s) { return cos(sqrt(s)); }, 0, -0.5},
      {"square of sqrt", [](In s) { return square(sqrt(s)); }, 0, 1},
      {"two roots", [](In s) { return sqrt(s) * sqrt(s); }, 0, 1},
      {"cancellation", [](In s) { return exp(sqrt(s)) - sqrt(s); }, 0, 0.5},
      {"Matern", [](In s) { return (1 + sqrt(s)) * exp(-sqrt(s)); }, 0, -0.5},
      {"pow", [](In s) { return cosh(pow(s, 0.5)); }, 0, 0.5},
      {"cube root", [](In s) { return pow(pow(s, 1.0 / 3), 3); }, 0, 1},
      {"acos", [](In s) { return square(acos(s)); }, 1, -2},
      {"acos at -1", [](In s) { return square(acos(s) - std::numbers::pi); }, -1, 2},
      {"asin", [](In s) { return square(asin(s) - std::numbers::pi / 2); }, 1, -2},
      {"acosh", [](In s) { return cosh(acosh(s)); }, 1, 1},
      {"through a quotient", [](In s) { return cos(2 * sqrt(s) / (s + 2)); }, 0, -0.5},
      {"through a root", [](In s) { return square(sqrt(1 + 2 * sqrt(s)) - 1); }, 0, 1},
      {"exp of log", [](In s) { return exp(log(s)); }, 0, 1},
      {"sigmoid of log", [](In s) { return sigmoid(log(s)); }, 0, 1},
      {"log1p", [](In s) { return exp(log1p(s)); }, -1, 1},
      {"atanh", [](In s) { return tanh(atanh(s)); }, 1, 1},
      {"two reciprocals", [](In s) { return 1 / reciprocal(s); }, 0, 1},
      {"atan of a quotient", [](In s) { return atan(2 / s); }, 0, -0.5},
      {"broadcastDiv", [](In s) { return atan(broadcastDiv(2 * onesLike(s), s, {0})); }, 0, -0.5},
      {"broadcastRDiv", [](In s) { return atan(broadcastRDiv(s, 2 * onesLike(s), {0})); }, 0, -0.5},
      {"rsqrt", [](In s) { return pow(rsqrt(s), -2); }, 0, 1},
      {"a determinant", [](In s) { return exp(logdet(reshape(s, {1, 1}))); }, 0, 1},
      {"a product of matrices", [](In s) { return matmul(sqrt(s), sqrt(s)); }, 0, 1},
      {"in a branch", [](In s) { return cond(sum(s) < 1, [&] { return cos(sqrt(s)); }, [&] { return s; }); },
       0, -0.5},
      {"after a branch",
       [](In s) { return cos(cond(sum(s) < 1, [&] { return sqrt(s); }, [&] { return s; })); }, 0, -0.5},
      {"in a loop", [](In s) { return once(s, [](In c) { return cos(sqrt(c)); }); }, 0, -0.5},
      {"before a loop", [](In s) { return once(sqrt(s), [](In c) { return cos(c); }); }, 0, -0.5},
      {"after a loop", [&](In s) { return cos(once(s, root)); }, 0, -0.5},
  };
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  for (const auto& [name, function, at, slope] : cases) {
    CAPTURE(name, type);
    SameDiff sd;
    const SDVariable s = sd.var("s", doubles({at}).castTo(type));
    const SDVariable y = reshape(function(s), {1});
    CHECK(isNeverWrong(grad(y, s), doubles({slope})));
    CHECK(isNeverWrong(jvp(y, s, onesLike(s)), doubles({slope})));
    CHECK(isNeverWrong(jacobian(y, s), doubles({1, 1}, {slope})));
  }
}

TEST_CASE("a chance zero is found when it comes from a later step of a loop") {
  SameDiff sd;
  const SDVariable s = sd.var("s", doubles({0}));
  const SDVariable zero = sd.constant(doubles({0}));
  const auto next = [&](const SDVariables& state) {
    return SDVariables{sqrt(s), state[1] + cos(state[0]), state[2] + 1};
  };
  const auto step = [&](const SDVariables& state, const SDVariables&) { return Scanned{next(state)}; };
  const auto goesOn = [](const SDVariables& state) { return sum(state[2]) < 2; };
  for (In y : {scan({zero, zero, zero}, {}, step, {.length = 2}).carry[1],
               scan({zero, zero, zero}, {}, step, {.length = 2, .reverse = true}).carry[1],
               whileLoop({zero, zero, zero}, goesOn, next, {.maxIterations = 2})[1]}) {
    CHECK(isNeverWrong(grad(y, s), doubles({-0.5})));
    CHECK(isNeverWrong(jvp(y, s, onesLike(s)), doubles({-0.5})));
  }
}

TEST_CASE("an infinity that is masked, or that has no slope, leaves a gradient finite") {
  SameDiff sd;
  const SDVariable p = sd.var("p", doubles({0, 2}));
  CHECK(gives(grad(where(p > 0, exp(log(p)), 0), p), doubles({0, 1}), 1e-15));
  CHECK(gives(grad(exp(p + log(sd.constant(doubles({0, 1})))), p), doubles({0, std::exp(2)}), 1e-15));
  CHECK(gives(grad(exp(log(relu(p - 1))), p), doubles({0, 1}), 1e-15));
}

TEST_CASE("the check for NaN names the op at a singular point") {
  SameDiff sd;
  const SDVariable s = sd.var("s", doubles({0}));
  sd.setNonFiniteCheck(true);
  CHECK(refuses([&] { grad(cos(sqrt(s)), s).eval(); }, "backward pass of op sqrt"));
}

TEST_CASE("equal singular points do not cancel") {
  SameDiff sd;
  const SDVariable s = sd.var("s", doubles({0, 0}));
  CHECK(isNeverWrong(grad(variance(sqrt(s)), s), doubles({0.25, 0.25})));
}

TEST_CASE("a smooth function of a distance has its curvature at 0, or none that is finite") {
  const std::vector<Function> distances = {
      [](In x) { return norm2(x); },
      [](In x) { return sqrt(sum(square(x))); },
      [](In x) { return hypot(unstack(x)[0], unstack(x)[1]); },
      [](In x) { return abs(makeComplex(unstack(x)[0], unstack(x)[1])); },
  };
  for (std::size_t i = 0; i < distances.size(); ++i) {
    CAPTURE(i);
    SameDiff sd;
    const SDVariable x = sd.var("x", doubles({0, 0}));
    const SDVariable r = distances[i](x);
    for (In y : {r, square(r), cos(r)}) CHECK(gives(grad(y, x), doubles({0, 0})));
    CHECK(gives(jvp(square(r), x, onesLike(x)), NDArray::scalar(0.0)));
    CHECK(isNeverWrong(hessian(square(r), x), doubles({2, 2}, {2, 0, 0, 2})));
    CHECK(isNeverWrong(hessian(cos(r), x), doubles({2, 2}, {-1, 0, 0, -1})));
    CHECK(isNeverWrong(hvp(square(r), x, onesLike(x)), doubles({2, 2})));
    CHECK(isNeverWrong(jvp(grad(square(r), x), x, onesLike(x)), doubles({2, 2})));
  }

  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0, 3}));
  CHECK(isNeverWrong(grad(grad(square(abs(x)), x), x), doubles({2, 2})));
  CHECK(isNeverWrong(grad(grad(square(norm1(expandDims(x, 1), 1)), x), x), doubles({2, 2})));
  CHECK(isNeverWrong(grad(grad(square(pow(x * x, 0.5)), x), x), doubles({2, 2})));
  CHECK(gives(grad(grad(abs(x), x), x), doubles({0, 0})));
}

TEST_CASE("a masked singular point stays exactly 0 at every order, and spoils no other element") {
  SameDiff sd;
  const SDVariable s = sd.var("s", doubles({0, 4}));
  const SDVariable weights = sd.constant(doubles({0, 1}));
  for (In y : {where(s > 0, cos(sqrt(s)), 0), weights * cos(sqrt(s)),
               cast(s > 0, DataType::Float64) * cos(sqrt(s)), cos(where(sqrt(s) > 0, sqrt(s), 0))}) {
    const SDVariable slope = grad(y, s);
    CHECK(gives(slope, doubles({0, -std::sin(2) / 4}), 1e-15));
    CHECK(gives(grad(slope, s), doubles({0, std::sin(2) / 32 - std::cos(2) / 16}), 1e-14));
    CHECK(grad(grad(slope, s), s).eval().toVector<double>()[0] == 0);
    CHECK(gives(jvp(y, s, onesLike(s)), doubles({0, -std::sin(2) / 4}), 1e-15));
  }
  CHECK(gives(grad(s * sqrt(s), s), doubles({0, 3})));
  CHECK(gives(grad(cos(sqrt(s)), s), doubles({notANumber, -std::sin(2) / 4}), 1e-15));
  CHECK(gives(jacobian(cos(sqrt(s)), s), doubles({2, 2}, {notANumber, 0, 0, -std::sin(2) / 4}), 1e-15));
}

TEST_CASE("the distances of points to themselves leave a kernel's gradient finite") {
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0, 0.001}).castTo(type));
  const SDVariable r = sqrt(square(expandDims(x, 1) - x));
  // The matrix is so nearly singular that the factorisation may fail off the singular points.
  const SDVariable y = 2 * sum(log(diagonal(cholesky(exp(-r / 16 - 64 * r * cast(r == 0, type))))));
  const double slope = 2.0 / 16 / std::expm1(0.002 / 16);  // of log(1 - exp(-2 d / 16))
  CHECK(near(grad(y, x).eval(), doubles({-slope, slope}).castTo(type), 1e-2));
}

TEST_CASE("a derivative at a singular point is the same once saved and loaded") {
  SameDiff sd;
  const SDVariable s = sd.placeHolder("s", DataType::Float64, {-1});
  grad(cos(sqrt(s)), s).rename("slope");
  const Folder folder;
  save(sd, folder / "model");
  const SameDiff loaded = load(folder / "model");
  CHECK(gives(loaded.getVariable("slope"), doubles({notANumber, -std::sin(1) / 2}), 1e-15,
              {{"s", doubles({0, 1})}}));
}
