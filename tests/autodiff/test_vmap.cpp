#include <cmath>
#include <set>

#include "support/files.hpp"
#include "support/support.hpp"

namespace {

using In = const SDVariables&;

/// Doubles its argument, and has no batching rule, as no user's op has.
class Twice final : public DifferentialFunction {
 public:
  explicit Twice(const SDVariable& x) : DifferentialFunction({x}) {}
  std::string_view opName() const override { return "twice"; }
  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const override {
    if (inputs[0].shape.rank() != 1) throw Error("it takes a vector");
    return {inputs[0]};
  }
  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const override {
    std::ranges::transform(inputs[0].values<double>(), outputs[0].values<double>().begin(),
                           [](double x) { return 2 * x; });
  }
  SDVariables doDiff(const SDVariables& gradients) const override {
    return {gradients[0] * outputVariable() / arg()};
  }
};

/// Its rule scales the gradient by a variable that is not its argument.
class Reweighted final : public DifferentialFunction {
 public:
  Reweighted(const SDVariable& x, SDVariable weight)
      : DifferentialFunction({x}), weight_(std::move(weight)) {}
  std::string_view opName() const override { return "reweighted"; }
  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const override {
    return {inputs[0]};
  }
  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const override {
    std::ranges::copy(inputs[0].values<double>(), outputs[0].values<double>().begin());
  }
  SDVariables doDiff(const SDVariables& gradients) const override { return {gradients[0] * weight_}; }

 private:
  SDVariable weight_;
};

/// A user's class on one of ours, with three times its gradient.
class SteepSum final : public Sum {
 public:
  using Sum::Sum;
  SDVariables doDiff(const SDVariables& gradients) const override { return {3 * Sum::doDiff(gradients)[0]}; }
};

class ClippedSum final : public Sum {
 public:
  using Sum::Sum;
  SDVariables doDiff(const SDVariables& gradients) const override {
    return Sum::doDiff({clip(gradients[0], -1, 1)});
  }
};

}  // namespace

TEST_CASE("vmap takes its entries along any axis, and stacks them along any") {
  SameDiff sd;
  const SDVariable a = sd.constant(doubles({2, 3}, {1, 2, 3, 4, 5, 6}));
  const SDVariable b = sd.constant(doubles({3, 2}, {10, 20, 30, 40, 50, 60}));
  const SDVariable shared = sd.constant(doubles({7, 8}));
  const SDVariables ys =
      vmap({a, b}, [&](In x) { return SDVariables{x[0] + x[1], shared}; }, {.inAxes = {-1, 0}, .outAxis = 1});
  CHECK(gives(ys[0], doubles({2, 3}, {11, 32, 53, 24, 45, 66})));
  CHECK(gives(ys[1], doubles({2, 3}, {7, 7, 7, 8, 8, 8})));
}

TEST_CASE("vmap nests, with open sizes") {
  SameDiff sd;
  const SDVariable points = sd.placeHolder("points", DataType::Float64, {-1, -1});
  const auto fromOne = [&](In p) {
    return vmap({points}, [&](In q) { return SDVariables{sum(square(p[0] - q[0]))}; });
  };
  CHECK(gives(vmap({points}, fromOne)[0], doubles({3, 3}, {0, 25, 2, 25, 0, 13, 2, 13, 0}), 0,
              {{"points", doubles({3, 2}, {0, 0, 3, 4, 1, 1})}}));
}

TEST_CASE("per-example gradients take the memory of their result, with the batch left open") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1, 100});
  const SDVariable w = sd.var("w", NDArray::zeros({100, 30}, DataType::Float64));
  const SDVariable each =
      vmap({x}, [&](In one) { return SDVariables{grad(sum(exp(matmul(one[0], w))), w)}; })[0];
  const NDArray batch = NDArray::normal({64, 100}, 1, 1, DataType::Float64);
  // At w = 0, each column of an example's gradient is that example.
  CHECK(gives(
      each, broadcastTo(expandDims(sd.constant(batch), 2), sd.constant(NDArray::zeros({64, 100, 30}))).eval(),
      0, {{"x", batch}}));
  const PlanDescription plan = sd.compile({.feeds = {{"x", batch}}, .outputs = {each}}).describe();
  CHECK(plan.arenaBytes < 1.1 * 64 * 100 * 30 * sizeof(double));
  for (const PlanStep& step : plan.steps) CHECK(step.bodies.empty());
}

TEST_CASE("under vmap, an entry meets only the branch and the trips that it chooses") {
  SameDiff sd;
  const SDVariable n = sd.constant(NDArray::of<std::int64_t>({3}, {0, 3, 6}));
  const auto f = [&](In x) {
    const SDVariable share = cond(x[0] != 0, [&] { return 12 / x[0]; }, [&] { return x[0] - 1; });
    const SDVariables counted = whileLoop(
        {x[0], x[0] * 0}, [](In state) { return state[0] > 0; },
        [](In state) { return SDVariables{state[0] - 1, state[1] + state[0]}; });
    return SDVariables{share, counted[1]};
  };
  const SDVariables ys = vmap({n}, f);
  CHECK(gives(ys[0], NDArray::of<std::int64_t>({3}, {-1, 4, 2})));
  CHECK(gives(ys[1], NDArray::of<std::int64_t>({3}, {0, 6, 21})));
}

TEST_CASE("a loop or a branch that all entries take alike runs once for them all") {
  SameDiff sd;
  const SDVariable xs = sd.var("xs", doubles({3, 2}, {1, 2, 3, 4, 5, 6}));
  const SDVariable count = sd.state("count", NDArray::scalar(2));
  const auto ofEntry = [&](In x) {
    const auto step = [](In carry, In element) { return Scanned{{carry[0] + element[0]}, {carry[0]}}; };
    const SDVariable sums = scan({sd.constant(NDArray::scalar(10.0))}, x, step).outputs[0];
    const auto doubling = [&](In s) {
      return SDVariables{s[0] + 1, cond(s[0] > 0, [&] { return 2 * s[1]; }, [&] { return sums; })};
    };
    return whileLoop({count - 2, x[0]}, [&](In s) { return s[0] < count; }, doubling, {.maxIterations = 5});
  };
  const SDVariables ys = vmap({xs}, ofEntry);
  CHECK(gives(ys[0], NDArray::of<std::int32_t>({3}, {2, 2, 2})));
  CHECK(gives(ys[1], doubles({3, 2}, {20, 22, 20, 26, 20, 30})));
  CHECK(gives(grad(ys[1], xs), doubles({3, 2}, {2, 0, 2, 0, 2, 0})));
  const std::vector<PlanStep> steps = sd.compile({.outputs = {ys[1]}}).describe().steps;
  CHECK(std::ranges::count(steps, std::vector<std::string>{"while_loop"}, &PlanStep::opNames) == 1);
}

TEST_CASE("vmap works inside a loop and a branch, and in forward mode") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({2, 2}, {1, 2, 3, 4}));
  const auto scaled = [](const SDVariable& rows) {
    return vmap({rows}, [](In row) { return SDVariables{row[0] * sum(row[0])}; })[0];
  };
  const auto step = [&](In carry, In) {
    return Scanned{{cond(sum(carry[0]) > 0, [&] { return scaled(carry[0]); }, [&] { return carry[0]; })}};
  };
  const SDVariable y = scan({x}, {}, step, {.length = 2}).carry[0];  // each row times the cube of its sum
  CHECK(gives(y, doubles({2, 2}, {27, 54, 1029, 1372})));
  CHECK(gives(jvp(y, x, x), doubles({2, 2}, {108, 216, 4116, 5488}), 1e-15));
  CHECK(checkGradients(y, {}, {.order = 2}));
}

TEST_CASE("each entry of vmap draws its own numbers, which its gradient sees again") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::ones({4, 5, 64}, DataType::Float64));
  const auto inner = [](In row) { return SDVariables{dropout(row[0], 0.5)}; };
  const SDVariable y = vmap({x}, [&](In rows) { return vmap(rows, inner); })[0];
  Plan plan = sd.compile({.outputs = {y, grad(y, x)}, .training = true});
  std::set<std::vector<double>> masks;
  for (int run = 0; run < 2; ++run) {
    plan.run();
    CHECK(equal(plan.output(1), plan.output(0)));
    const std::vector<double> all = plan.output(0).toVector<double>();
    for (auto row = all.begin(); row != all.end(); row += 64) masks.emplace(row, row + 64);
  }
  CHECK(masks.size() == 40);
}

TEST_CASE("a user's op sees one entry at a time, and keeps its own rule") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({2, 2}, {1, 2, 3, 4}));
  const SDVariables ys = vmap({x}, [&](In row) {
    return SDVariables{sd.addOp<Twice>(row[0]).outputVariable(), sd.addOp<SteepSum>(row[0]).outputVariable()};
  });
  CHECK(gives(ys[0], doubles({2, 2}, {2, 4, 6, 8})));
  CHECK(gives(grad(square(ys[0]), x), doubles({2, 2}, {8, 16, 24, 32})));
  CHECK(gives(grad(ys[1], x), doubles({2, 2}, {3, 3, 3, 3})));
}

TEST_CASE("a custom gradient under vmap applies to each entry, before they are added up") {
  SameDiff sd;
  const SDVariable w = sd.var("w", doubles({1, 1}));
  const auto f = [&](In x) {
    const auto rule = [&](const SDVariable& g) { return SDVariables{clip(g, -x[1], x[1])}; };
    return SDVariables{customGradient("clipped", w, {w}, rule) * x[0]};
  };
  const SDVariable y = vmap(
      {sd.constant(doubles({3, 2}, {10, 0.5, 10, -10, 0.25, 10})), sd.constant(doubles({1, 2, 4}))}, f)[0];
  CHECK(gives(grad(y, w), doubles({1 + 2 + 0.25, 0.5 - 2 + 4})));
}

TEST_CASE("a user's rule sees each entry's gradient, even where all share its value") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({0.5, 2, 3}));
  const SDVariable w = sd.var("w", NDArray::scalar(2.0));
  const auto clipped = [&] {
    return customGradient("clipped", w, {w}, [](const SDVariable& g) { return SDVariables{clip(g, -1, 1)}; });
  };
  const SDVariables ys = vmap({x}, [&](In one) {
    const SDVariable weight = square(one[0]);
    return SDVariables{clipped() * one[0], cond(w > 0, clipped, [&] { return w; }) * one[0],
                       sd.addOp<Reweighted>(w, weight).outputVariable(),
                       sd.addOp<Reweighted>(2 * one[0], weight).outputVariable()};
  });
  CHECK(gives(grad(ys[0], w), NDArray::scalar(2.5)));
  CHECK(gives(grad(ys[1], w), NDArray::scalar(2.5)));
  CHECK(gives(grad(ys[2], w), NDArray::scalar(0.25 + 4 + 9)));
  CHECK(gives(grad(ys[3], x), doubles({0.5, 8, 18})));
  CHECK(gives(grad(grad(ys[3], x), x), doubles({2, 8, 12})));

  const auto byDerivedClass = [&](In one) {
    return SDVariables{sd.addOp<ClippedSum>(w).outputVariable() * one[0]};
  };
  CHECK(gives(grad(vmap({x}, byDerivedClass)[0], w), NDArray::scalar(2.5)));

  // One that was made outside is applied once.
  const SDVariable outside = clipped();
  const SDVariables shared = vmap({x}, [&](In one) { return SDVariables{outside * one[0], outside}; });
  for (const SDVariable& y : shared) CHECK(gives(grad(y, w), NDArray::scalar(1.0)));
}

TEST_CASE("listing an entry does not cover other ways to its argument") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2, 3}));
  const auto times = [](const SDVariable& listed, const SDVariable& other) {
    return SDVariables{customGradient("times", listed * other, {listed},
                                      [&](const SDVariable& g) { return SDVariables{g * other}; })};
  };
  for (const SDVariables& y : {vmap({x, x}, [&](In one) { return times(one[0], one[1]); }),
                               vmap({x}, [&](In one) { return times(one[0], sum(x)); })})
    CHECK(refuses([&] { grad(y[0], x); }, "not through the inputs that it lists"));
}

TEST_CASE("vmap's results are variables of their own, and its entries are spent") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2, 3}));
  SDVariable inside;
  const SDVariables ys =
      vmap({x}, [&](In one) { return SDVariables{one[0], inside = 2 * one[0], square(inside)}; });
  CHECK(gives(grad(ys[0] * x, ys[0]), doubles({1, 2, 3})));
  CHECK(gives(grad(ys[2], ys[1]), doubles({0, 0, 0})));
  CHECK(refuses([&] { substitute(ys, {{inside, sum(x)}}); }, "belongs to one entry of a vmap"));
}

TEST_CASE("vmap keeps a masked zero at zero, and an incidental one NaN") {
  SameDiff sd;
  const SDVariable s = sd.var("s", doubles({0, 4}));
  const auto masked = [](In x) { return SDVariables{where(x[0] > 0, sqrt(x[0]), 0)}; };
  const auto wave = [](In x) { return SDVariables{cos(sqrt(x[0]))}; };
  const auto slopeOf = [](const auto& f) { return [f](In x) { return SDVariables{grad(f(x)[0], x[0])}; }; };
  for (const SDVariable& slope : {grad(vmap({s}, masked)[0], s), vmap({s}, slopeOf(masked))[0]}) {
    CHECK(gives(slope, doubles({0, 0.25})));
    CHECK(gives(grad(slope, s), doubles({0, -1.0 / 32})));
  }
  for (const SDVariable& slope : {grad(vmap({s}, wave)[0], s), vmap({s}, slopeOf(wave))[0]})
    CHECK(gives(slope, doubles({notANumber, -std::sin(2.0) / 4}), 1e-15));

  // The square of a norm has a gradient at 0, but the chain rule cannot find its Hessian there.
  const SDVariable v = sd.var("v", doubles({2, 1}, {0, 3}));
  const auto squared = [](In x) { return SDVariables{square(norm2(x[0]))}; };
  CHECK(gives(grad(vmap({v}, slopeOf(squared))[0], v), doubles({2, 1}, {notANumber, 2}), 1e-15));
}

TEST_CASE("an index that is out of range for its entry does not reach another's rows") {
  SameDiff sd;
  const SDVariable x = sd.constant(doubles({2, 2}, {1, 2, 3, 4}));
  const SDVariable at = sd.placeHolder("at", DataType::Int32, {2});
  const SDVariable y = vmap({x, at}, [](In one) { return SDVariables{gather(one[0], one[1])}; })[0];
  CHECK(gives(y, doubles({2, 3}), 0, {{"at", NDArray::of<std::int32_t>({2}, {-1, -2})}}));
  for (const auto& places : {std::vector{2, 0}, std::vector{0, -3}})
    CHECK(refuses([&] { y.eval({{"at", NDArray::of<std::int32_t>({2}, places)}}); },
                  "out of range for an axis of size 2"));
}

TEST_CASE("vmap refuses what it cannot map, and leaves the graph as it was") {
  SameDiff sd;
  const SDVariable a = sd.var("a", doubles({2, 3}, {1, 2, 3, 4, 5, 6}));
  const SDVariable b = sd.var("b", doubles({1, 2, 3}));
  const SDVariable scalar = sd.var("scalar", NDArray::scalar(1.0));
  const SDVariable open = sd.placeHolder("open", DataType::Float64, {-1});
  const auto both = [](In x) { return SDVariables{x.front() + x.back()}; };
  const std::size_t count = sd.variables().size();
  CHECK(refuses([&] { vmap({a, b}, both); }, R"(vmap: "a" [2, 3] has 2 entries, but "b" [3] has 3)"));
  CHECK(refuses([&] { vmap({a, b}, both, {.inAxes = {1}}); }, "inAxes has 1 entries for 2 arguments"));
  CHECK(refuses([&] { vmap({a}, both, {.inAxes = {2}}); }, "axis 2"));
  CHECK(refuses([&] { vmap({b}, both, {.outAxis = 1}); }, "axis 1 is out of range"));
  CHECK(refuses([&] { vmap({scalar}, both); }, "rank"));
  CHECK(refuses([&] { vmap({}, both); }, "at least one variable"));
  CHECK(refuses([&] { vmap({a}, {}); }, "a function is empty"));
  CHECK(refuses([&] { vmap({a}, [](In) { return SDVariables{}; }); }, "must return at least one variable"));
  CHECK(refuses(
      [&] { vmap({a}, [](In x) { return SDVariables{layers::batchNorm(expandDims(x[0], 1), "norm")}; }); },
      "cannot be tracked inside vmap"));
  CHECK(sd.variables().size() == count);

  // One entry would broadcast against three, if nothing checked.
  const SDVariable y = vmap({open, b}, both)[0];
  CHECK(y.shape() == Shape{3});
  CHECK(refuses([&] { y.eval({{"open", doubles({1})}}); }, R"(argument "open" has shape [1])"));
}

TEST_CASE("a graph with vmap is saved and loaded") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1, 2});
  const auto f = [](In row) {
    const SDVariable y = cond(sum(row[0]) > 0, [&] { return square(row[0]); }, [&] { return -row[0]; });
    return SDVariables{
        grad(customGradient("half", y, {y}, [](const SDVariable& g) { return SDVariables{g / 2}; }), row[0])};
  };
  vmap({x}, f)[0].rename("slopes");
  const Folder folder;
  save(sd, folder / "model.safetensors");
  const SameDiff loaded = load(folder / "model.safetensors");
  CHECK(gives(loaded.getVariable("slopes"), doubles({2, 2}, {1, 2, -0.5, -0.5}), 0,
              {{"x", doubles({2, 2}, {1, 2, -3, -4})}}));
}
