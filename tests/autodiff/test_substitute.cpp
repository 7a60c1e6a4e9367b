#include <cmath>

#include "support/support.hpp"
#include "support/user_op.hpp"

namespace {

using In = const SDVariable&;
using Model = std::function<SDVariable(In x, In w)>;

SDVariable substituted(In y, const std::vector<std::pair<SDVariable, SDVariable>>& pairs) {
  return substitute({y}, pairs).at(0);
}

SDVariable ownCube(In x) {
  return userOp(x, cube, [](In g, In v) { return SDVariables{g * 3 * v * v}; });
}

/// exp(x), with a rule that reads the op's output and a variable that it has kept.
class KeepingExp : public UserOp {
 public:
  explicit KeepingExp(In x) : UserOp(x, [](double v) { return std::exp(v); }, {}), kept_(exp(x)) {}

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {gradients[0] * (outputVariable() + kept_) / 2};
  }

 private:
  SDVariable kept_;
};

/// A sum whose rule is twice the true one.
class SteepSum : public Sum {
 public:
  using Sum::Sum;

  std::string_view opName() const override { return "steep_sum"; }
  SDVariables doDiff(const SDVariables& gradients) const override { return {2 * Sum::doDiff(gradients)[0]}; }
};

SDVariable recurrence(In x, In w) {
  const auto step = [&](const SDVariables& carry, const SDVariables& row) {
    const SDVariable product = matmul(diag(w), expandDims(carry[0], 1));
    return Scanned{{tanh(squeeze(product, 1) + sin(w) * row[0] + x)}};
  };
  return scan({x}, {x}, step).carry[0];
}

const std::vector<std::pair<std::string, Model>>& models() {
  static const std::vector<std::pair<std::string, Model>> all = {
      {"plain", [](In x, In w) { return sin(x) * exp(w) + sum(x * x); }},
      {"scan", recurrence},
      {"while",
       [](In x, In w) {
         return whileLoop(
             {x}, [&](const SDVariables& state) { return sum(state[0]) < 20 * sum(w); },
             [&](const SDVariables& state) { return SDVariables{state[0] * (1 + x) + w}; },
             {.maxIterations = 50})[0];
       }},
      {"nested",
       [](In x, In w) {
         return cond(sum(x) > sum(w), [&] { return recurrence(w, x) * x; }, [&] { return x * w; });
       }},
      {"own op",
       [](In x, In w) { return ownCube(x * w) + x.sameDiff().addOp<KeepingExp>(x).outputVariable(); }},
      {"derived op", [](In x, In w) { return x.sameDiff().addOp<SteepSum>(x * x * w).outputVariable(); }},
      {"custom gradient",
       [](In x, In w) {
         return customGradient("mine", x * w, {x, w},
                               [&](In g, In y) { return SDVariables{g * y * sin(w), g * x * x}; });
       }},
      {"gradient inside", [](In x, In w) { return grad(sqrt(x * w) * recurrence(x, w), x); }},
  };
  return all;
}

}  // namespace

TEST_CASE("a substitution gives what the model gives when it is built on the replacements") {
  const auto& [name, model] = models().at(GENERATE(range(std::size_t{0}, models().size())));
  const int kind = GENERATE(range(0, 4));
  CAPTURE(name, kind);
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0.9, 0.4, 0.7}));
  const SDVariable w = sd.var("w", doubles({0.2, 0.5, 0.3}));
  const SDVariable z = sd.var("z", doubles({0.1, 0.3, 0.2}));
  const auto [newX, newW] =
      std::vector<std::pair<SDVariable, SDVariable>>{{z, w}, {w, x}, {x * w, w}, {w, w}}.at(kind);
  const SDVariable y = model(x, w);
  const SDVariable slope = grad(y, x);
  const NDArray before = y.eval();

  const SDVariables copies = substitute({y, slope}, {{x, newX}, {w, newW}});
  const SDVariable ownX = identityOf(newX);
  const SDVariable expected = model(ownX, newW);
  CHECK(gives(copies[0], expected.eval(), 1e-14));
  CHECK(gives(copies[1], grad(expected, ownX).eval(), 1e-12));
  CHECK(gives(grad(copies[0], w), grad(expected, w).eval(), 1e-12));
  CHECK(gives(grad(square(grad(copies[0], w)), w), grad(square(grad(expected, w)), w).eval(), 1e-11));
  CHECK(gives(substituted(copies[0], {{w, z}}), substituted(expected, {{w, z}}).eval(), 1e-14));
  CHECK(equal(y.eval(), before));
}

TEST_CASE("a substitution copies only what depends on it") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {2});
  const SDVariable z = sd.var("z", doubles({1, 2}));
  const SDVariable apart = recurrence(z, z);
  const SDVariable hidden = exp(x);
  const SDVariable y = hidden * apart;
  const std::size_t count = sd.variables().size();
  const SDVariables copies = substitute({y, apart, hidden}, {{hidden, z}});
  CHECK(sd.variables().size() == count + 1);
  CHECK(copies[1].isSame(apart));
  CHECK(copies[2].isSame(z));
  CHECK(gives(copies[0], (z * apart).eval(), 1e-15));  // with no feed for x
  CHECK(substituted(y, {}).isSame(y));
  CHECK(substitute({}, {{x, z}}).empty());
}

TEST_CASE("a variable that a body makes can be replaced") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 1}, {2}));
  const SDVariable z = sd.var("z", doubles({1, 1}, {5}));
  SDVariable three;
  SDVariable product;
  const auto step = [&](const SDVariables& carry, const SDVariables&) {
    const auto chosen = [&] {
      three = sd.constant(doubles({1, 1}, {3}));
      return carry[0] * three;
    };
    product = matmul(carry[0], x);
    return Scanned{{product + cond(sum(x) > 0, chosen, [&] { return x; })}};
  };
  const SDVariable y = scan({x}, {}, step, {.length = 2}).carry[0];  // x (x + 3)^2

  const SDVariable withZ = substituted(y, {{three, z}});  // x (x + z)^2
  CHECK(gives(withZ, doubles({1, 1}, {98})));
  CHECK(gives(grad(withZ, z), doubles({1, 1}, {28})));
  const SDVariable cut = substituted(y, {{product, z}});  // z + 3 (z + 3 x)
  CHECK(gives(cut, doubles({1, 1}, {38})));
  CHECK(gives(grad(cut, z), doubles({1, 1}, {4})));
  CHECK(gives(grad(cut, x), doubles({1, 1}, {9})));
  const SDVariable scaled =
      substituted(y, {{product, product * z}, {x, 2 * x}});  // 2 x (x z + 3)^2, as it reads the old x
  CHECK(gives(scaled, doubles({1, 1}, {676})));
  CHECK(gives(grad(scaled, z), doubles({1, 1}, {208})));
  CHECK(gives(y, doubles({1, 1}, {50})));
}

TEST_CASE("a copy knows a singular point that its original could not reach") {
  SameDiff sd;
  const SDVariable positive = exp(sd.var("x", doubles({1})));
  const SDVariable zero = sd.var("zero", doubles({0}));
  const auto model = [&](In s) { return cond(sum(s) < 5, [&] { return cos(sqrt(s)); }, [&] { return s; }); };
  CHECK(std::isnan(grad(substituted(model(positive), {{positive, zero}}), zero).eval().toDouble()));

  const SDVariable s = sd.var("s", doubles({1}));
  CHECK(std::isnan(substituted(grad(cos(sqrt(s)), s), {{s, zero}}).eval().toDouble()));
  CHECK(gives(substituted(grad(where(s > 0, sqrt(s), 0), s), {{s, zero}}), doubles({0})));
}

TEST_CASE("a copy draws what its original draws, and tracks the same statistics") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::ones({100}, DataType::Float64));
  const auto step = [&](const SDVariables& carry, const SDVariables&) {
    return Scanned{{carry[0] + dropout(x, 0.5)}};
  };
  const SDVariable y = scan({dropout(x, 0.5)}, {}, step, {.length = 3}).carry[0];
  Plan plan = sd.compile({.outputs = {2 * y, substituted(y, {{x, 2 * x}})}, .training = true});
  plan.run();
  CHECK(equal(plan.output(1), plan.output(0)));
  CHECK_FALSE(equal(plan.output(1), (2 * y).eval()));

  const auto meanAfter = [](bool bySubstitution) {
    SameDiff own;
    const SDVariable first = own.placeHolder("first", DataType::Float64, {-1, 1});
    const SDVariable second = own.constant(doubles({2, 1}, {10, 30}));
    const SDVariable normed = layers::batchNorm(bySubstitution ? first : second, "norm");
    own.compile({.outputs = {substituted(normed, {{first, second}})}, .training = true}).run();
    return own.variables(VariableType::State).at(0).getArr();
  };
  CHECK(equal(meanAfter(true), meanAfter(false)));
  CHECK(meanAfter(true).toDouble() != 0);
}

TEST_CASE("a copy is saved and loaded, users' ops included") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0.9, 0.4, 0.7}));
  const SDVariable w = sd.var("w", doubles({0.2, 0.5, 0.3}));
  const SDVariable y = ownCube(recurrence(x, w)) +
                       customGradient("own", x * w, {x, w}, [&](In g) { return SDVariables{g * w, g * x}; });
  OpRegistry registry;
  registry.add("mine", [](const SDVariables& arguments, const Attributes&) {
    return std::make_unique<UserOp>(arguments.at(0), cube,
                                    [](In g, In v) { return SDVariables{g * 3 * v * v}; });
  });
  CHECK(TestCase(substituted(y, {{x, sin(x)}, {w, x}})).gradientCheck({.order = 2}).ownOps(registry).run());
}

TEST_CASE("a replacement must fit, or the graph stays as it was") {
  SameDiff sd;
  SameDiff other;
  const SDVariable x = sd.var("x", doubles({1, 2}));
  const SDVariable rows = sd.placeHolder("rows", DataType::Float64, {-1, 2});
  const SDVariable open = sd.placeHolder("open", DataType::Float64, {-1});
  const SDVariable allOpen = sd.placeHolder("allOpen", DataType::Float64, {-1, -1});
  const SDVariable single = cast(x, DataType::Float32);
  const SDVariable three = sd.var("three", doubles({1, 2, 3}));
  const SDVariable y = exp(x) + sum(rows, 0);
  const SDVariable joint = open * x;
  const std::string before = sd.summary();
  CHECK(refuses([&] { substitute({y}, {{x, single}}); }, "Float32"));
  CHECK(refuses([&] { substitute({y}, {{x, three}}); }, "has shape [3]"));
  CHECK(refuses([&] { substitute({y}, {{rows, allOpen}}); }, "leaves open a size"));
  CHECK(refuses([&] { substitute({y}, {{x, open}, {x, x}}); }, "\"x\" is replaced twice"));
  CHECK(refuses([&] { substitute({y}, {{x, other.var("x", doubles({1, 2}))}}); }, "another SameDiff"));
  CHECK(refuses([&] { substitute({y}, {{x, SDVariable()}}); }, "is empty"));
  CHECK(refuses([&] { substitute({joint}, {{open, three}}); }, "do not broadcast"));
  CHECK(sd.summary() == before);

  const SDVariable fed = substituted(2 * x, {{x, open}});
  CHECK(equal(fed.eval({{"open", doubles({3, 4})}}), doubles({6, 8})));
  CHECK(refuses([&] { fed.eval({{"open", doubles({3})}}); }, "has shape [1]"));
}

TEST_CASE("a replacement inside a loop may read nothing but the loop's state") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(1.0));
  SDVariable state;
  SDVariable twice;
  SDVariable invariant;
  const auto step = [&](const SDVariables& carry, const SDVariables&) {
    state = carry[0];
    twice = state + state;
    invariant = exp(x - x);
    return Scanned{{twice * invariant}};
  };
  const SDVariable y = scan({x}, {}, step, {.length = 2}).carry[0];
  CHECK(gives(substituted(y, {{twice, square(twice)}}), NDArray::scalar(64.0)));
  CHECK(gives(grad(substituted(y, {{twice, stopGradient(twice)}}), x), NDArray::scalar(0.0)));
  CHECK(refuses([&] { substitute({y}, {{state, x}}); }, "hands to its body"));
  CHECK(refuses([&] { substitute({y}, {{invariant, state}}); }, "only inside its loop"));
}

TEST_CASE("a model can be applied to a loop's state") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0.9, 0.4, 0.7}));
  const SDVariable w = sd.var("w", doubles({0.2, 0.5, 0.3}));
  const SDVariable once = recurrence(x, w);
  const auto step = [&](const SDVariables& carry, const SDVariables&) {
    const SDVariable next = substituted(once, {{x, carry[0]}});
    return Scanned{{substituted(next, {{carry[0], next}})}};
  };
  const SDVariable y = scan({x}, {}, step, {.length = 1}).carry[0];
  CHECK(gives(grad(y, w), grad(recurrence(once, w), w).eval(), 1e-12));
}

TEST_CASE("a rule's own variables are replaced too") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(1.0));
  const SDVariable k = sd.var("k", NDArray::scalar(1.0));
  const SDVariable z = sd.var("z", NDArray::scalar(2.0));
  const SDVariable y =
      userOp(x * k, [](double v) { return v; }, [=](In g, In) { return SDVariables{-k * g}; });
  const SDVariable copy = substituted(y, {{k, z}});
  CHECK(gives(grad(copy, x), NDArray::scalar(-4.0)));
  CHECK(gives(grad(substituted(copy, {{z, z + 1}}), x), NDArray::scalar(-9.0)));
}

TEST_CASE("a gradient is not copied to where it would need a guard that it lacks") {
  SameDiff sd;
  const SDVariable positive = exp(sd.var("x", doubles({1})));
  const SDVariable zero = sd.var("zero", doubles({0}));
  for (In y : {square(sqrt(positive)), exp(log(positive)), log(positive)}) {
    const SDVariable slope = grad(y, positive);
    CHECK(refuses([&] { substitute({slope}, {{positive, zero}}); }, "substitute first"));
    CHECK(gives(substituted(slope, {{positive, exp(zero)}}), doubles({1}), 1e-15));
  }
}
