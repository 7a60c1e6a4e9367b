// Gradients in little memory: rematerialize, checkpointEvery, and while loops that end early.

#include <fstream>

#include <unistd.h>

#include "support/files.hpp"
#include "support/support.hpp"

namespace {

using In = const SDVariables&;
using Block = std::function<SDVariables()>;

SDVariables plainly(const Block& f) { return f(); }
SDVariables again(const Block& f) { return rematerialize(f); }

std::vector<NDArray> valuesInTraining(const SDVariables& outputs, const Arrays& feeds = {}) {
  Plan plan = outputs[0].sameDiff().compile({.feeds = feeds, .outputs = outputs, .training = true});
  plan.run();
  std::vector<NDArray> arrays;
  for (int i = 0; i < std::ssize(outputs); ++i) arrays.push_back(plan.output(i).dup());
  return arrays;
}

void checkAlike(const std::vector<NDArray>& actual, const std::vector<NDArray>& expected) {
  REQUIRE(actual.size() == expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i) {
    CAPTURE(i);
    CHECK(roughly(actual[i], expected[i]));
  }
}

/// y, and some of its derivatives of the first three orders.
SDVariables withDerivatives(const SDVariable& y, const SDVariables& xs) {
  SDVariables all = gradients(sin(y), xs);
  const SDVariable second = grad(square(all.back()), xs.front());
  all.insert(all.end(), {y, second, jvp(y, xs, xs), jvp(second, xs.back(), xs.back())});
  return all;
}

std::size_t arenaOf(const SDVariable& y) {
  return y.sameDiff().compile({.outputs = {y}}).describe().arenaBytes;
}

std::int64_t residentBytes() {
  std::int64_t size = 0;
  std::int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

}  // namespace

TEST_CASE("rematerialize changes no value, no derivative and no random draw") {
  const auto resultsBy = [](const auto& wrap) {
    SameDiff sd;
    const SDVariable x = sd.var("x", NDArray::normal({4, 3}, 1, 1, DataType::Float64));
    const SDVariable outside = cos(x);
    SDVariable w;
    const SDVariables block = wrap([&] {
      w = sd.var("w", NDArray::normal({3, 3}, 1, 2, DataType::Float64));
      const SDVariable inner = wrap([&] { return SDVariables{dropout(tanh(matmul(outside, w)), 0.5)}; })[0];
      return SDVariables{inner * randomNormal(x), outside, cast(argmax(inner, 1), DataType::Int32)};
    });
    const auto step = [&](In carry, In) {
      return Scanned{wrap([&] { return SDVariables{dropout(carry[0], 0.2) * x}; })};
    };
    SDVariables outputs =
        withDerivatives(scan({block[0] + block[1]}, {}, step, {.length = 3}).carry[0], {x, w});
    outputs.push_back(block[2]);
    outputs.push_back(vmap({x}, [&](In row) {
      return SDVariables{grad(wrap([&] { return SDVariables{sin(matmul(row[0], w))}; })[0], w)};
    })[0]);
    return valuesInTraining(outputs);
  };
  checkAlike(resultsBy(again), resultsBy(plainly));
}

TEST_CASE("a rematerialised block keeps nothing of its inside for the gradient") {
  const auto arenaBy = [](const auto& wrap) {
    SameDiff sd;
    const SDVariable w = sd.var("w", NDArray::ones({16, 16}));
    SDVariable h = sd.var("x", NDArray::ones({1000, 16}));
    for (int block = 0; block < 10; ++block) {
      h = wrap([&] {
        SDVariable inside = h;
        for (int layer = 0; layer < 10; ++layer) inside = tanh(matmul(inside, w));
        return SDVariables{inside};
      })[0];
    }
    return arenaOf(grad(h, w)) / (std::size_t{1000} * 16 * sizeof(float));
  };
  CHECK(arenaBy(plainly) >= 100);
  CHECK(arenaBy(again) <= 25);
}

TEST_CASE(
    "a rematerialised batch norm tracks its statistics once in each step, and only while it is trained") {
  const auto statesBy = [](const auto& wrap, bool trainsNorm) {
    SameDiff sd;
    const auto vector = [](double value) { return doubles({value, 2 * value}); };
    const SDVariable x = sd.var("x", NDArray::normal({5, 2}, 1, 1, DataType::Float64));
    const SDVariable gain = sd.var("gain", vector(1));
    SDVariables states;
    const auto norm = [&](const SDVariable& h) {
      const std::string name = std::to_string(states.size());
      states.insert(states.end(),
                    {sd.state("mean" + name, vector(0)), sd.state("variance" + name, vector(1))});
      return SDVariables{batchNorm(exp(h), gain, {}, states[states.size() - 2], states.back())};
    };
    const SDVariables both = wrap([&] {
      const SDVariable h = norm(wrap([&] { return norm(x); })[0])[0];
      return SDVariables{h, 2 * h};
    });
    const SDVariable loss = sum(both[0] * sd.constant(x.getArr()) + both[1]);
    const SDVariable trained = trainsNorm ? gain : x;
    Plan step = sd.compile({.updates = {{trained, trained - 0.1 * grad(loss, trained)}}});
    for (int i = 0; i < 3; ++i) step.run();
    std::vector<NDArray> arrays = {loss.eval(), trained.getArr().dup()};
    for (const SDVariable& state : states) arrays.push_back(state.getArr().dup());
    CHECK(bool(equal(arrays[2], vector(0))) != trainsNorm);
    return arrays;
  };
  const bool trainsNorm = GENERATE(true, false);
  checkAlike(statesBy(again, trainsNorm), statesBy(plainly, trainsNorm));
}

TEST_CASE("rematerialize refuses what it cannot call") {
  SameDiff sd;
  SameDiff other;
  const SDVariable x = sd.var("x", doubles({1}));
  CHECK(refuses([] { rematerialize({}); }, "the function is empty"));
  CHECK(refuses([] { rematerialize([] { return SDVariables{}; }); }, "at least one variable"));
  CHECK(refuses([] { rematerialize([] { return SDVariables(1); }); }, "rematerialize"));
  CHECK(refuses([&] { rematerialize([&] { return SDVariables{x, other.constant(doubles({1}))}; }); },
                "another SameDiff"));
  CHECK(gives(rematerialize([&] { return SDVariables{sd.constant(doubles({2})) * 3}; })[0], doubles({6})));
}

TEST_CASE("checkpointEvery changes no value, no derivative and no random draw") {
  const std::int64_t length = GENERATE(0, 1, 6, 7);
  const bool reverse = GENERATE(false, true);
  const bool isOpen = GENERATE(false, true);
  const auto resultsBy = [&](std::int64_t every) {
    SameDiff sd;
    const SDVariable w = sd.var("w", NDArray::normal({2, 2}, 1, 1, DataType::Float64));
    const SDVariable xs = sd.placeHolder("xs", DataType::Float64, {isOpen ? -1 : length, 2});
    const auto step = [&](In carry, In x) {
      const SDVariable next = tanh(matmul(dropout(carry[0], 0.3), exp(w)) + x[0]);
      return Scanned{{next}, {next / x[0]}};  // a step on padding would divide by 0
    };
    const Scanned all = scan({sum(w, 0)}, {xs}, step, {.reverse = reverse, .checkpointEvery = every});
    return valuesInTraining(withDerivatives(all.outputs[0] * all.carry[0], {xs, w}),
                            {{"xs", NDArray::normal({length, 2}, 1, 2, DataType::Float64)}});
  };
  const std::vector<NDArray> expected = resultsBy(1);
  for (const std::int64_t every : {std::int64_t{3}, std::int64_t{7}, std::int64_t{INT64_MAX}}) {
    CAPTURE(length, reverse, isOpen, every);
    checkAlike(resultsBy(every), expected);
  }
}

TEST_CASE("a checkpointed scan stores the carries of its blocks, and of one block's steps") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::ones({1000}, DataType::Float64));
  const auto statesFor = [&](std::int64_t every) {
    const auto step = [](In carry, In) { return Scanned{{sin(carry[0])}}; };
    return arenaOf(grad(scan({x}, {}, step, {.length = 2000, .checkpointEvery = every}).carry[0], x)) / 8000;
  };
  CHECK(statesFor(1) >= 2000);
  CHECK(statesFor(45) <= 45 + 45 + 15);
}

TEST_CASE("a checkpointed scan does not copy a sequence that ends within a block") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::ones({100}, DataType::Float64));
  const SDVariable forcing = sd.var("forcing", NDArray::ones({2001, 100}, DataType::Float64));
  const auto step = [](In carry, In force) { return Scanned{{sin(carry[0]) * force[0]}}; };
  const SDVariable last = scan({x}, {forcing}, step, {.checkpointEvery = 45}).carry[0];
  CHECK(arenaOf(grad(last, x)) / 800 <= 3 * 45 + 15);
}

TEST_CASE("a derivative in a variable that a body hides is an error") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2}));
  SDVariable inner;
  SDVariable weight;
  const SDVariables both = rematerialize([&] {
    weight = sd.constant(doubles({2, 2}));
    inner = x * weight;
    return SDVariables{inner, inner * inner};
  });
  for (const SDVariable& hidden : {inner, weight, both[0]}) {
    CHECK(refuses([&] { grad(both[1], hidden); }, "is made and used inside the body"));
    CHECK(refuses([&] { jvp(both[1], hidden, x); }, "is made and used inside the body"));
  }
  const auto step = [&](In carry, In) {
    return Scanned{{carry[0] * (weight = sd.constant(doubles({2, 2})))}};
  };
  const SDVariable last = scan({x}, {}, step, {.length = 2}).carry[0];
  CHECK(refuses([&] { grad(last, weight); }, "is made and used inside the body"));
  CHECK(gives(grad(square(both[0]), both[0]), doubles({4, 8})));
  CHECK(gives(grad(both[0] * both[1], both[1]), doubles({2, 4})));
}

TEST_CASE("a checkpointed scan checks its sequences") {
  SameDiff sd;
  const SDVariable a = sd.placeHolder("a", DataType::Float64, {-1});
  const SDVariable b = sd.placeHolder("b", DataType::Float64, {-1});
  const auto step = [](In, In x) { return Scanned{{}, {x[0] * x[1]}}; };
  const Arrays feeds = {{"a", doubles({1, 2, 3})}, {"b", doubles({1, 2, 3, 4})}};
  CHECK(refuses([&] { scan({}, {a, b}, step, {.checkpointEvery = 2}).outputs[0].eval(feeds); },
                R"(sequence "b")"));
  CHECK(refuses([&] { scan({}, {a, a}, step, {.length = 4, .checkpointEvery = 2}).outputs[0].eval(feeds); },
                R"(sequence "a")"));
  CHECK(
      refuses([&] { scan({}, {a, a}, step, {.checkpointEvery = 0}); }, "checkpointEvery must be at least 1"));
}

TEST_CASE("rematerialisation and checkpoints keep a masked zero at zero, also once saved and loaded") {
  SameDiff sd;
  const SDVariable s = sd.var("s", doubles({0, 16}));
  const auto root = [](const SDVariable& x) { return SDVariables{where(x > 0, sqrt(x), 0)}; };
  const auto step = [&](In carry, In) { return Scanned{root(carry[0])}; };
  const SDVariable inner = rematerialize([&] { return root(s * s); })[0];
  scan({inner * inner}, {}, step, {.length = 3, .checkpointEvery = 2}).carry[0].rename("y");
  const Folder folder;
  save(sd, folder / "model");
  const SameDiff loaded = load(folder / "model");
  const SDVariable x = loaded.getVariable("s");
  const SDVariable slope = grad(loaded.getVariable("y"), x);  // of the fourth root
  CHECK(gives(slope, doubles({0, 1.0 / 32}), 1e-15));
  CHECK(gives(grad(slope, x), doubles({0, -3.0 / 2048}), 1e-14));
}

TEST_CASE("a while loop's gradient touches memory only for the trips that it takes") {
  SameDiff sd;
  const SDVariable w = sd.var("w", NDArray::normal({64, 64}, 0.1, 1, DataType::Float64));
  const SDVariables start = {sd.constant(NDArray::scalar(0)),
                             sd.constant(NDArray::ones({1, 64}, DataType::Float64))};
  const auto slopeFor = [&](std::int64_t bound) {
    const auto body = [&](In s) { return SDVariables{s[0] + 1, sqrt(2 + sin(matmul(s[1], w)))}; };
    return grad(whileLoop(start, [](In s) { return s[0] < 3; }, body, {.maxIterations = bound})[1], w);
  };
  const NDArray expected = evaluateReference({slopeFor(3)})[0];
  Plan plan = sd.compile({.outputs = {slopeFor(500000)}});
  const std::int64_t before = residentBytes();
  plan.run();
  CHECK(roughly(plan.output(0), expected));
  CHECK(plan.describe().arenaBytes > 500000000);
  CHECK(residentBytes() - before < 50000000);
}
