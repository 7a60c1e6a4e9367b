#include "support/files.hpp"
#include "support/support.hpp"
#include "support/user_op.hpp"

namespace {

using In = const SDVariables&;

SDVariable number(SameDiff& sd, const std::string& name, double value) {
  return sd.var(name, NDArray::scalar(value));
}

std::size_t arenaOf(const SDVariable& y) {
  return y.sameDiff().compile({.outputs = {y}}).describe().arenaBytes;
}

/// x w^n, by a loop with no bound.
SDVariable timesPower(const SDVariable& x, const SDVariable& w, int n) {
  const SDVariable zero = x.sameDiff().constant(NDArray::scalar(0));
  return whileLoop(
      {zero, x}, [&](In s) { return s[0] < n; }, [&](In s) { return SDVariables{s[0] + 1, s[1] * w}; })[1];
}

}  // namespace

TEST_CASE("jvp and vjp take several variables at once") {
  SameDiff sd;
  const SDVariable a = sd.var("a", doubles({1, 2}));
  const SDVariable b = number(sd, "b", 3);
  const SDVariable product = a * b;
  const SDVariable y = product * a;
  const SDVariable tangent = sd.constant(doubles({10, 100}));
  CHECK(gives(jvp(y, {a, b}, {tangent, b}), doubles({2 * 3 * 10 + 3, 4 * 3 * 100 + 4 * 3})));
  CHECK(gives(jvp(y, {b, product}, {b, tangent}), doubles({3 + 10, 12 + 200})));
  CHECK(gives(jvp(y, {b, b}, {b, b}), doubles({6, 24})));
  const SDVariables slopes = vjp(y, {a, b}, tangent);
  CHECK(gives(slopes[0], doubles({60, 1200})));
  CHECK(gives(slopes[1], NDArray::scalar(410.0)));
  CHECK(refuses([&] { jvp(y, {a, b}, SDVariables{tangent}); }, "1 tangents for 2 variables"));
  CHECK(refuses([&] { jvp(y, {a, b}, {b, tangent}); }, "tangent"));
}

TEST_CASE("forward mode through a while loop needs no maxIterations, at any order") {
  SameDiff sd;
  const SDVariable x = number(sd, "x", 3);
  const SDVariable w = number(sd, "w", 2);
  const SDVariable one = onesLike(w);
  const SDVariable y = timesPower(x, w, 5);
  CHECK(gives(jvp(y, w, one), NDArray::scalar(3.0 * 5 * 16)));
  CHECK(gives(jvp(jvp(y, w, one), w, one), NDArray::scalar(3.0 * 20 * 8)));
  CHECK(gives(jvp(jvp(y, w, one), {x, w}, {one, one}), NDArray::scalar(5.0 * 16 + 3 * 20 * 8)));
  CHECK(gives(jvp(timesPower(x, y, 2), x, one), NDArray::scalar(3.0 * 9 * 1024)));
  CHECK(gives(jacobian(y, w), NDArray::scalar(240.0)));
  CHECK(gives(hessian(y, w), NDArray::scalar(480.0)));
  CHECK(gives(sparseJacobian(y, {x, w}).values, doubles({32, 240})));
  CHECK(refuses([&] { grad(y, w); }, "maxIterations"));
}

TEST_CASE("forward mode stores nothing of a loop's steps") {
  const auto arenaFor = [](std::int64_t steps) {
    SameDiff sd;
    const SDVariable x = sd.var("x", NDArray::ones({100}, DataType::Float64));
    const auto inner = [&](In carry, In) { return Scanned{{sin(carry[0]) * x}}; };
    const auto outer = [&](In carry, In) {
      const auto looped = [&] { return scan(carry, {}, inner, {.length = steps}).carry[0]; };
      return Scanned{{sqrt(cond(sum(x) > 0, looped, [&] { return carry[0]; }))}};
    };
    return arenaOf(jvp(jvp(cos(scan({x}, {}, outer, {.length = steps}).carry[0]), x, x), x, x));
  };
  CHECK(arenaFor(3) == arenaFor(3000));
}

TEST_CASE("forward mode through a scan moves its carries, its sequences and what it captures") {
  SameDiff sd;
  const SDVariable start = number(sd, "start", 1);
  const SDVariable w = number(sd, "w", 2);
  const SDVariable xs = sd.var("xs", doubles({1, 2, 3}));
  const auto step = [&](In carry, In x) {
    return Scanned{{carry[1], carry[0] * w + x[0]}, {carry[0] * x[0]}};
  };
  // The outputs are start x0, start x1, and (start w + x0) x2.
  const SDVariable y = scan({start, start}, {xs}, step).outputs[0];
  CHECK(gives(jvp(y, start, onesLike(w)), doubles({1, 2, 6})));
  CHECK(gives(jvp(y, w, onesLike(w)), doubles({0, 0, 3})));
  CHECK(gives(jvp(y, xs, onesLike(xs)), doubles({1, 1, 6})));
  CHECK(gives(grad(jvp(y, w, w), xs), doubles({0, 0, 2})));
}

TEST_CASE("forward mode needs no rule of an op that leads to no result") {
  SameDiff sd;
  const SDVariable x = number(sd, "x", 2);
  const auto step = [&](In carry, In) { return Scanned{{carry[0] * x, userOp(carry[1], cube)}}; };
  const Scanned last = scan({x, userOp(x, cube)}, {}, step, {.length = 2});
  CHECK(gives(jvp(last.carry[0], x, onesLike(x)), NDArray::scalar(12.0)));
  CHECK(refuses([&] { jvp(last.carry[1], x, x); }, "it has no gradient"));
}

TEST_CASE("forward mode names a rule inside a loop that is not linear") {
  SameDiff sd;
  const SDVariable x = number(sd, "x", 2);
  const auto step = [&](In carry, In) {
    return Scanned{{userOp(carry[0], cube,
                           [](const SDVariable& g, const SDVariable&) { return SDVariables{tanh(g)}; })}};
  };
  CHECK(refuses([&] { jvp(scan({x}, {}, step, {.length = 2}).carry[0], x, x); }, "the rule of op mine"));
}

TEST_CASE("in forward mode, a zero that a loop starts with masks an infinite slope") {
  SameDiff sd;
  const SDVariable s = number(sd, "s", 0);
  const auto step = [&](In carry, In) { return Scanned{{sqrt(s) + 1}, {carry[0] * sqrt(s)}}; };
  const SDVariable first = scan({zerosLike(s)}, {}, step, {.length = 1}).outputs[0];
  CHECK(gives(jvp(first, s, onesLike(s)), doubles({0})));
}

TEST_CASE("a loop in forward mode is saved and loaded") {
  SameDiff sd;
  const SDVariable w = number(sd, "w", 2);
  jvp(timesPower(w, w, 3), w, onesLike(w)).rename("slope");
  const Folder folder;
  save(sd, folder / "model");
  const SameDiff loaded = load(folder / "model");
  const SDVariable slope = loaded.getVariable("slope");
  CHECK(gives(slope, NDArray::scalar(32.0)));
  CHECK(gives(jvp(slope, loaded.getVariable("w"), onesLike(slope)), NDArray::scalar(48.0)));
}
