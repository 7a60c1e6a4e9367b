#include <cmath>
#include <numbers>

#include "support/support.hpp"

namespace {

using In = const SDVariable&;

SDVariable number(SameDiff& sd, const std::string& name, double value) {
  return sd.var(name, NDArray::scalar(value));
}

Report isNumber(In x, double expected, double relative = 1e-12) {
  return gives(x, NDArray::scalar(expected), relative);
}

/// -u'' on a line with both ends held at 0.
SDVariable laplacian(In u) {
  const SDVariable padded = pad(u, {{1, 1}});
  return 2 * u - padded[Slice{0, -2}] - padded[Slice{2}];
}

/// Steps of Richardson's iteration, whose loop has no gradient.
SDVariable byRichardson(In b, const Mapping& apply) {
  const auto goesOn = [&](const SDVariables& x) { return max(abs(b - apply(x[0]))) > 1e-14 * max(abs(b)); };
  return whileLoop({b}, goesOn,
                   [&](const SDVariables& x) { return SDVariables{x[0] + (b - apply(x[0])) / 4}; })[0];
}

}  // namespace

TEST_CASE("a root has the derivatives of its closed form, at every order and from a warm start") {
  SameDiff sd;
  const SDVariable a = number(sd, "a", 8);
  const SDVariable guess = GENERATE(true, false) ? cbrt(a) : sd.constant(NDArray::scalar(30.0));
  const SDVariable x = findRoot(guess, [&](In y) { return y * y * y - a; });
  CHECK(isNumber(x, 2, 1e-15));
  CHECK(isNumber(grad(x, a), 1.0 / 12));
  CHECK(isNumber(jvp(x, a, onesLike(a)), 1.0 / 12));
  CHECK(isNumber(hessian(x, a), -2.0 / 9 / 32));
  CHECK(isNumber(grad(jvp(grad(x, a), a, onesLike(a)), a), 10.0 / 27 / 256));
}

TEST_CASE("what a residual reads twice, by itself and through another variable, counts once each way") {
  SameDiff sd;
  const SDVariable a = number(sd, "a", 3);
  const SDVariable b = a * a;
  const SDVariable x = findRoot(onesLike(a), [&](In y) { return a * y - b * b; });
  CHECK(isNumber(grad(x, a), 27));
  CHECK(isNumber(grad(x, b), 6));
}

TEST_CASE("findRoot comes from far away, past NaN, and to roots at 0 or of a higher order") {
  const auto root = [](double guess, const Mapping& f) {
    return compute([&](In x) { return findRoot(x, f); }, NDArray::scalar(guess)).toDouble();
  };
  CHECK(std::abs(root(20, [](In x) { return atan(x - 1); }) - 1) < 1e-15);
  CHECK(std::abs(root(100, [](In x) { return log(x) - 1; }) - std::numbers::e) < 1e-15);
  CHECK(std::abs(root(-50, [](In x) { return exp(x) - 1; })) < 1e-15);
  CHECK(std::abs(root(1, [](In x) { return (x + 0.1) * 3 - 0.3; })) < 1e-15);
  CHECK(std::abs(root(5, [](In x) { return square(x - 1); }) - 1) < 1e-7);
  CHECK(std::abs(root(1, [](In x) { return x * x; })) < 1e-20);
  CHECK(std::abs(root(1e10, [](In x) { return x * x - 1e-20; }) / 1e-10 - 1) < 1e-14);
  CHECK(std::abs(root(1 + 1e-15, [](In x) { return cbrt(x - 1) - 1; }) - 2) < 1e-14);
}

TEST_CASE("findRoot solves systems whose unknowns and equations are in any units") {
  SameDiff sd;
  const double unit = GENERATE(1.0, 1e-10, 1e10);
  const SDVariable x = findRoot(sd.constant(doubles({-1.2 * unit, 1})), [&](In y) {
    return stackAlong({1e8 * (y[1] - square(y[0] / unit)), 1e-8 * (1 - y[0] / unit)});
  });
  CHECK(gives(x, doubles({unit, 1}), 1e-14));

  // Powell's badly scaled system, with the root that Moré, Garbow and Hillstrom give.
  const SDVariable powell = findRoot(sd.constant(doubles({0, 1})), [](In y) {
    return stackAlong({1e4 * y[0] * y[1] - 1, sum(exp(-y)) - 1.0001});
  });
  CHECK(gives(powell, doubles({1.098159e-5, 9.106146}), 1e-6));
}

TEST_CASE("a solver that does not converge gives an error with its residual") {
  SameDiff sd;
  const SDVariable one = number(sd, "one", 1);
  const auto fails = [&](const Mapping& f, const SolverAttrs& attrs, const std::string& text) {
    return refuses([&] { findRoot(one, f, attrs).eval(); }, text);
  };
  CHECK(fails([](In x) { return x * x + 3; }, {}, "the largest residual is 3"));
  CHECK(fails([](In x) { return x * x - 4; }, {.maxIterations = 1},
              "after 1 iterations, the largest residual is 2.25"));
  CHECK(fails([](In x) { return sqrt(x - 1) + 1; }, {}, "findRoot: it has not converged"));
  CHECK(fails([](In x) { return 1 / (x - 1 + 1e-13); }, {}, "not converged"));
  CHECK(fails([](In x) { return x + where(x > 0, onesLike(x), -1); }, {}, "not converged"));
  CHECK(fails([](In x) { return log(-x); }, {}, "nan"));

  const SDVariable b = sd.constant(NDArray::normal({50}, 1, 0, DataType::Float64));
  CHECK(refuses([&] { conjugateGradient(b, laplacian, {.maxIterations = 3}).eval(); },
                "after 3 iterations, the residual is"));
  CHECK(refuses([&] { conjugateGradient(b, [](In x) { return laplacian(x) + 1e-3; }).eval(); },
                "check that apply is linear"));
  CHECK(refuses([&] { conjugateGradient(b, [](In x) { return 0 * x; }).eval(); }, "not converged"));
}

TEST_CASE("conjugate gradients give solve's values and derivatives") {
  SameDiff sd;
  const SDVariable root = sd.var("root", NDArray::normal({6, 6}, 1, 1, DataType::Float64));
  const SDVariable b = sd.var("b", NDArray::normal({6}, GENERATE(1.0, 1e-200), 2, DataType::Float64));
  const SDVariable a = matmul(root, transpose(root)) + NDArray::eye(6, 6, DataType::Float64);
  SolverAttrs attrs{.tolerance = 1e-14};
  if (GENERATE(false, true)) attrs.preconditioner = [&](In r) { return r / diagonal(a); };
  const SDVariable x = conjugateGradient(b, [&](In v) { return matmul(a, v); }, attrs);
  const auto derivatives = [&](In y) {
    const SDVariable slope = grad(sin(y), root);
    return evaluate(
        {y, slope, jacobian(y, b), jvp(y, root, root), hvp(sin(y), root, root), jvp(slope, b, b)});
  };
  const std::vector<NDArray> ours = derivatives(x);
  const std::vector<NDArray> direct = derivatives(solve(a, b));
  for (std::size_t i = 0; i < ours.size(); ++i)
    CHECK(near(ours[i], direct[i], 1e-9,
               1e-11 * max(direct[i] * (direct[i] > 0).castTo(DataType::Float64)).toDouble()));
}

TEST_CASE("the gradient of conjugate gradients stores none of their iterations") {
  constexpr std::int64_t size = 2000;
  SameDiff sd;
  const SDVariable stiffness = number(sd, "stiffness", 2);
  const SDVariable load = sd.var("load", NDArray::ones({size}, DataType::Float64));
  const SDVariable u = conjugateGradient(load, [&](In x) { return stiffness * laplacian(x); });
  Plan plan = sd.compile({.outputs = {grad(u, stiffness)}});
  plan.run();
  // The solution is i (n + 1 - i) / (2 stiffness).
  CHECK(near(plan.output(0), NDArray::scalar(-size * (size + 1.0) * (size + 2) / 48), 1e-8));
  CHECK(plan.describe().arenaBytes < 40 * size * sizeof(double));
}

TEST_CASE("a solver of one's own gets the derivatives of the exact solution") {
  SameDiff sd;
  const SDVariable a = sd.var("a", doubles({2, 2}, {3, 1, -0.5, 4}));
  const SDVariable b = sd.var("b", doubles({1, -2}));
  const auto apply = [&](In x) { return matmul(a, x); };
  const auto residual = [&](In x) { return apply(x) + tanh(x) - b; };
  const auto iterated = [&] {
    const auto step = [&](const SDVariables& x) { return SDVariables{x[0] - residual(x[0]) / 4, x[1] + 1}; };
    return whileLoop({b, 0}, [](const SDVariables& x) { return x[1] < 100; }, step)[0];
  };
  const auto [ours, exact] = GENERATE_REF(std::pair(0, 0), std::pair(1, 1), std::pair(2, 1));
  const SDVariable x = ours == 0   ? implicitSolve(b, apply, byRichardson)
                       : ours == 1 ? implicitRoot(iterated(), residual)
                                   : implicitRoot(iterated(), residual, byRichardson);
  const SDVariable y = exact == 0 ? solve(a, b) : findRoot(b, residual);
  CHECK(near(jacobian(x, a).eval(), jacobian(y, a).eval(), 1e-10));
  CHECK(near(hessian(square(x), a).eval(), hessian(square(y), a).eval(), 1e-9));
  CHECK(checkGradients(x, {}, {.order = 2}));
}

TEST_CASE("solvers nest, and map over a batch of any size") {
  SameDiff sd;
  const SDVariable a = sd.placeHolder("a", DataType::Float64, {-1});
  const auto fourthRoot = [](const SDVariables& each) {
    const SDVariable one = onesLike(each[0]);
    return SDVariables{
        findRoot(one, [&](In x) { return x * x - findRoot(one, [&](In y) { return y * y - each[0]; }); })};
  };
  const SDVariable roots = vmap({a}, fourthRoot)[0];
  const Arrays feeds = {{"a", doubles({1, 16, 1e8})}};
  CHECK(gives(roots, doubles({1, 2, 100}), 1e-14, feeds));
  CHECK(gives(grad(roots, a), doubles({0.25, 1.0 / 32, 0.25e-6}), 1e-12, feeds));
}

TEST_CASE("a residual is called once, so it may make a layer") {
  SameDiff sd;
  const SDVariable input = sd.constant(NDArray::normal({2, 3}, 1, 0));
  const auto layer = [&](In z) { return tanh(0.3 * layers::dense(z, "cell", 3) + input); };
  const SDVariable fixed = findRoot(zerosLike(input), [&](In z) { return layer(z) - z; });
  CHECK(checkGradients(fixed, {}));
}

TEST_CASE("solvers refuse what they cannot solve, and leave the graph as it was") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2}));
  const SDVariable counts = sd.constant(NDArray::of<int>({1}, {1}));
  const std::string before = sd.summary();
  const auto same = [](In y) { return y; };
  CHECK(refuses([&] { findRoot(x, [](In y) { return sum(y); }); }, "is Float64 [], but must be Float64 [2]"));
  CHECK(refuses([&] { findRoot(counts, same); }, "Int32"));
  CHECK(refuses([&] { findRoot(x, {}); }, "a function is empty"));
  CHECK(refuses([&] { findRoot(x, same, {.preconditioner = same}); }, "takes no preconditioner"));
  CHECK(refuses([&] { conjugateGradient(x, same, {.tolerance = 0}); }, "must be finite and positive"));
  CHECK(
      refuses([&] { conjugateGradient(x, [](In y) { return cast(y, DataType::Float32); }); }, "is Float32"));
  CHECK(sd.summary() == before);

  SDVariable inner;
  const SDVariable root = findRoot(x, [&](In y) { return y - (inner = sd.constant(doubles({3, 4}))); });
  CHECK(refuses([&] { grad(root, inner); }, "make it outside"));
}

TEST_CASE("whether findRoot has a root depends on neither the unit nor the offset of its unknown") {
  const auto [unit, offset] = GENERATE(std::pair(1e-19, 0.0), std::pair(1e-13, 0.0), std::pair(1.0, 1.7e9));
  const auto root = [u = unit, o = offset](double guess, const Mapping& f) {
    const auto find = [&](In x) { return findRoot(x, [&](In y) { return f((y - o) / u); }); };
    return (compute(find, NDArray::scalar(o + u * guess)).toDouble() - o) / u;
  };
  CHECK(std::abs(root(1, [](In x) { return atan(x - 3); }) - 3) < 1e-6);
  CHECK(std::abs(root(5, [](In x) { return log(x); }) - 1) < 1e-6);
  CHECK(std::abs(root(3, [](In x) { return cos(x) - x; }) - 0.739085133) < 1e-6);
  CHECK(refuses([&] { root(0.7, [](In x) { return x * x + 1; }); }, "not converged"));
  CHECK(refuses([&] { root(1, [](In x) { return cos(x) + 2; }); }, "not converged"));
}

TEST_CASE("a huge unknown hides nothing of a small one, and a singular system is no solution") {
  SameDiff sd;
  const auto residual = [](In x) { return stackAlong({x[0] / 3 - 1e17, atan(x[1] - 3)}); };
  CHECK(gives(findRoot(sd.constant(doubles({1e17, 1})), residual), doubles({3e17, 3}), 1e-15));
  const SDVariable b = sd.constant(doubles({1, 2, 0.3, 5}));
  CHECK(refuses([&] { conjugateGradient(b, [](In x) { return 0.3 * (x - mean(x)); }).eval(); },
                "not converged"));
  CHECK(gives(conjugateGradient(b, [](In x) { return 1e-170 * x; }), 1e170 * b.getArr(), 1e-14));
}
