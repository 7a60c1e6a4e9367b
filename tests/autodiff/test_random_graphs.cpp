// Every pass of the planner, against the reference evaluator.

#include <algorithm>
#include <array>
#include <random>

#include "native/both_ways.hpp"
#include "op_table/table.hpp"

namespace {

/// A graph over a matrix, its row and column, and a scalar, so that any two variables broadcast. Its values
/// stay near 1, and only leaves meet comparisons, so that rounding is not magnified.
class RandomGraph {
 public:
  explicit RandomGraph(std::uint64_t seed)
      : type(seed % 3 == 0 ? DataType::Float32 : DataType::Float64), random_(seed) {
    // Past one tile, one task and the longest fused row, and never a whole number of them.
    const std::vector<Shape> shapes = {{1, 1},    {2, 2},   {5, 5},    {19, 19},  {1, 9},    {9, 1},
                                       {6, 4},    {33, 8},  {70, 70},  {401, 3},  {260, 7},  {131, 20},
                                       {2100, 2}, {9, 300}, {3, 1100}, {2, 4100}, {250, 66}, {700, 48}};
    const Shape& whole = shapes[pick(shapes.size())];
    rows_ = whole[0];
    columns_ = whole[1];
    for (const Shape& shape : {whole, whole, Shape{columns_}, Shape{rows_, 1}, Shape{}}) {
      const std::string number = std::to_string(stored_.size());
      spec.feeds["x" + number] = draw(shape);
      stored_.push_back(sd.var("w" + number, draw(shape)));
      pool_.insert(pool_.end(),
                   {stored_.back(), sd.constant(draw(shape)), sd.placeHolder("x" + number, type, shape)});
    }
    for (int i = 0; i < 25; ++i) pool_.push_back(grow());
    for (const SDVariable& variable : stored_) {
      if (pick(3) != 0) spec.updates.push_back({variable, shapedLike(variable)});
    }
    for (std::size_t i = pick(3); i < 3; ++i) spec.outputs.push_back(any());
  }

  /// The outputs, and then the updated variables, after a run.
  std::vector<NDArray> resultsOf(Plan& plan) const {
    plan.run();
    std::vector<NDArray> results;
    for (int i = 0; i < std::ssize(spec.outputs); ++i) results.push_back(plan.output(i).dup());
    for (const Update& update : spec.updates) results.push_back(update.variable.getArr().dup());
    return results;
  }

  DataType type;
  SameDiff sd;
  PlanSpec spec;

 private:
  using Steps = std::vector<std::function<SDVariable()>>;

  std::size_t pick(std::size_t count) { return random_() % count; }
  int axis() { return static_cast<int>(pick(2)); }
  NDArray draw(const Shape& shape) { return NDArray::normal(shape, 1, random_(), type); }
  SDVariable oneOf(const Steps& steps) { return steps[pick(steps.size())](); }

  /// Half the time one of the latest, which makes chains.
  SDVariable any() { return pool_[pool_.size() - 1 - pick(pick(2) == 0 ? 3 : pool_.size())]; }

  SDVariable matrix() { return shapedLike(stored_[0]); }

  SDVariable shapedLike(const SDVariable& like) {
    const SDVariable chosen = any();
    if (chosen.shape() == like.shape()) return chosen;
    const SDVariable whole = broadcastTo(chosen, stored_[0]);
    return like.shape() == whole.shape() ? whole : tanh(sumTo(whole, like) / 100);
  }

  SDVariable grow() {
    const SDVariable a = any();
    const SDVariable b = any();
    return oneOf({
        [&] { return a + b; },
        [&] { return a - b; },
        [&] { return tanh(a) * b; },
        [&] { return sigmoid(a); },
        [&] { return identityOf(a); },
        [&] { return where(stored_[1] > 0, a, b); },
        [&] { return where(sd.constant(NDArray::scalar(pick(2) == 0)), a, b); },
        [&] { return a + cast(cast(stored_[pick(stored_.size())], DataType::Float32), type); },
        [&] { return a + cast(cast(stored_[4], DataType::Int32) / 2, type); },  // a step that can fail
        [&] { return broadcastRSub(matrix(), shapedLike(stored_[2]), {1}); },
        [&] { return tanh(grad(mean(a), stored_[pick(stored_.size())])); },
        [&] { return reduction(); },
        [&] { return reduction(); },
        [&] { return rearrangement(matrix()); },
        [&] { return rearrangement(matrix()); },
        [&] { return product(matrix()); },
        [&] { return region(matrix(), a); },
    });
  }

  SDVariable reduction() {
    const SDVariable x = matrix();
    return oneOf({
        [&] { return mean(x); },
        [&] { return mean(x, axis(), {.keepDims = true}); },
        [&] { return x - mean(x, axis(), {.keepDims = true}); },
        [&] { return x * rsqrt(mean(square(x), 1, {.keepDims = true}) + 1); },
        [&] { return mean(tanh(sum(x, 1))); },
        [&] { return stopGradient(max(x, axis(), {.keepDims = true})); },
        [&] { return softmax(x, axis()); },
        [&] { return logSoftmax(x); },
    });
  }

  SDVariable rearrangement(const SDVariable& x) {
    const int along = axis();
    const std::int64_t size = x.shape()[along];
    return oneOf({
        [&] { return transpose(tanh(transpose(x))); },
        [&] { return reshapeLike(transpose(x), x); },
        [&] { return reshapeLike(reshape(x, {columns_, rows_}) + reshape(shapedLike(stored_[3]), {-1}), x); },
        [&] { return reverse(x, along); },
        [&] { return x * stridedSlice(tanh(x), along, {size - 1, size}); },
        [&] { return mean(stridedSlice(x, along, {.step = 2}), along, {.keepDims = true}); },
        [&] {
          const SDVariables parts = split(x, {size / 2, -1}, along);
          return concat({tanh(parts[1]), parts[0]}, along);
        },
        [&] {
          const SDVariables parts = unstack(stackAlong({x, matrix(), x}, along + 1) + 1, along + 1);
          return sigmoid(parts[1]) * parts[2];
        },
    });
  }

  SDVariable product(const SDVariable& x) {
    const SDVariable other = tanh(matrix());
    if (rows_ < columns_) return tanh(matmul(matmul(x, transpose(other)) / columns_, other) + any());
    return tanh(matmul(x, matmul(transpose(other), other) / rows_) + any());
  }

  SDVariable region(const SDVariable& x, const SDVariable& captured) {
    const auto loop = [&](const SDVariables& initial, const SDVariables& sequences, const auto& step) {
      return scan(initial, sequences, step, {.length = sequences.empty() ? 3 : -1, .reverse = pick(2) == 0});
    };
    return oneOf({
        [&] {
          return cond(
              stored_[4] > 0, [&] { return SDVariables{x * captured}; }, [&] { return SDVariables{x}; })[0];
        },
        [&] {
          const auto step = [&](const SDVariables& carry, const SDVariables&) {
            return Scanned{{carry[1], tanh(carry[0] + sigmoid(captured))}};
          };
          return loop({x, matrix()}, {}, step).carry[pick(2)];
        },
        [&] {
          if (rows_ > 100 || columns_ > 100) return x;
          const SDVariable weights = matmul(transpose(x), matrix());
          const auto step = [&](const SDVariables& carry, const SDVariables& row) {
            const SDVariable next = tanh(matmul(carry[0], tanh(weights) / columns_) + row[0]);
            return Scanned{{next}, {next}};
          };
          return loop({shapedLike(stored_[2])}, {x}, step).outputs[0];
        },
    });
  }

  std::mt19937_64 random_;
  std::int64_t rows_, columns_;
  SDVariables stored_;
  SDVariables pool_;
};

/// All of them for half the seeds, and for the others any choice.
Passes passesFor(std::uint64_t seed) {
  const auto isOn = [&](unsigned bit) { return seed % 2 == 0 || (seed >> bit) % 2 == 0; };
  return {isOn(1), isOn(2), isOn(3), isOn(4), isOn(5), isOn(6), isOn(7), isOn(8)};
}

}  // namespace

TEST_CASE("plans of random graphs agree with the reference evaluator") {
  for (std::uint64_t seed = 0; seed < 3000; ++seed) {
    CAPTURE(seed);
    RandomGraph graph(seed);
    graph.spec.passes = passesFor(seed);
    SDVariables values = graph.spec.outputs;
    for (const Update& update : graph.spec.updates) values.push_back(update.value);
    Plan plan = graph.sd.compile(graph.spec);
    for (int run = 0; run < 2; ++run) {
      const std::vector<NDArray> expected = evaluateReference(values, graph.spec.feeds);
      const std::vector<NDArray> actual = graph.resultsOf(plan);
      const double tolerance = graph.type == DataType::Float32 ? 2e-4 : 1e-8;
      for (std::size_t i = 0; i < expected.size(); ++i)
        REQUIRE(near(actual[i], expected[i], tolerance, tolerance));
    }
  }
}

TEST_CASE("plans of random graphs give the same bits with native code and without") {
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    CAPTURE(seed);
    RandomGraph graph(seed);
    graph.spec.passes = passesFor(seed);
    CHECK(checkedBothWays(graph.sd, graph.spec).error.empty());
  }
}

TEST_CASE("random graphs under vmap agree with the reference evaluator on each entry") {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    RandomGraph graph(seed);
    SDVariables values = graph.spec.outputs;
    for (const Update& update : graph.spec.updates) values.push_back(update.value);

    // Two of the five placeholders take two entries each.
    const std::vector names = {"x" + std::to_string(seed % 5),
                               "x" + std::to_string((seed + 1 + seed / 5 % 4) % 5)};
    std::array<Arrays, 2> entries = {graph.spec.feeds, graph.spec.feeds};
    SDVariables stacks;
    for (const std::string& name : names) {
      entries[1][name] =
          NDArray::normal(entries[0][name].shape(), 1, seed + 1000 * stacks.size(), graph.type);
      stacks.push_back(
          stackAlong({graph.sd.constant(entries[0][name]), graph.sd.constant(entries[1][name])}, 0));
    }
    const SDVariables mapped = vmap(stacks, [&](const SDVariables& x) {
      return substitute(values,
                        {{graph.sd.getVariable(names[0]), x[0]}, {graph.sd.getVariable(names[1]), x[1]}});
    });
    const std::vector<NDArray> actual = evaluate(mapped, graph.spec.feeds);
    const double tolerance = graph.type == DataType::Float32 ? 2e-4 : 1e-8;
    for (const int entry : {0, 1}) {
      const std::vector<NDArray> expected = evaluateReference(values, entries[entry]);
      for (std::size_t i = 0; i < expected.size(); ++i)
        REQUIRE(near(actual[i].rows(entry, entry + 1).reshape(expected[i].shape()), expected[i], tolerance,
                     tolerance));
    }
  }
}

TEST_CASE("random graphs have the same Jacobian in each mode, dense and sparse") {
  int checked = 0;
  for (std::uint64_t seed = 0; checked < 300; ++seed) {
    CAPTURE(seed);
    RandomGraph graph(seed);
    const SDVariable y = graph.spec.outputs.back();
    if (graph.spec.feeds.at("x0").elementCount() > 300) continue;
    // Each mode rounds a slope that passes through a Float32 variable at another point.
    const bool hasSingles =
        std::ranges::count(graph.sd.variables(), DataType::Float32, &SDVariable::dataType) != 0;
    const double tolerance = graph.type == DataType::Float32 ? 2e-4 : hasSingles ? 1e-6 : 1e-8;
    const SDVariable x = graph.sd.getVariable((seed % 2 == 0 ? "w" : "x") + std::to_string(seed % 5));
    const SparseDerivative sparse = sparseJacobian(y, {x});
    const SDVariable byLoop = reshape(jacobianByLoop(y, x), sparse.shape);
    const std::vector<NDArray> expected =
        evaluate({byLoop, reshapeLike(matmul(byLoop, reshape(x, {-1})), y)}, graph.spec.feeds);
    const std::vector<NDArray> actual =
        evaluate({sparse.values, jacobian(y, x), jvp(y, x, x)}, graph.spec.feeds);
    REQUIRE(near(densified(sparse, actual[0]).castTo(graph.type), expected[0], tolerance, tolerance));
    REQUIRE(near(actual[1].reshape(sparse.shape), expected[0], tolerance, tolerance));
    REQUIRE(near(actual[2], expected[1], tolerance, tolerance));
    if (sparse.indices.shape()[0] != 0) ++checked;
  }
}

TEST_CASE("plans of random graphs give the same bits on one thread and on five") {
  const auto resultsOn = [](int threads, std::uint64_t seed) {
    const ThreadCount count(threads);
    RandomGraph graph(seed);
    Plan plan = graph.sd.compile(graph.spec);
    return graph.resultsOf(plan);
  };
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    const std::vector<NDArray> alone = resultsOn(1, seed);
    const std::vector<NDArray> shared = resultsOn(5, seed);
    for (std::size_t i = 0; i < alone.size(); ++i) REQUIRE(equal(alone[i], shared[i]));
  }
}
