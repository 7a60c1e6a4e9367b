// Native code against the interpreter, on the op table and on random programs of small arrays.

#include <algorithm>
#include <cmath>
#include <random>

#include "native/both_ways.hpp"
#include "op_table/table.hpp"

namespace {

/// Loops and branches over a few scalars, pairs and small matrices, with integers, lookups and steps that
/// fail.
class RandomProgram {
 public:
  explicit RandomProgram(std::uint64_t seed)
      : type_(seed % 3 == 0 ? DataType::Float32 : DataType::Float64), random_(seed) {
    const Shape shape = std::vector<Shape>{{}, {}, {2}, {3}, {2, 2}, {5}, {4, 4}, {11}}[pick(8)];
    SDVariables vars;
    for (int i = 0; i < 4; ++i) {
      const NDArray values = draw(i == 0 ? Shape{} : shape);
      vars.push_back(sd.var("w" + std::to_string(i),
                            seed % 4 == 1 && i == 1 ? withOddValues(values, pick(99)) : values));
    }
    table_ = sd.var("table", draw({pick(2) == 0 ? 6 : 50}));
    like_ = vars[1];
    SDVariables pool = vars;
    grow(pool, 10, 2);
    spec.outputs = {pool.back(), any(pool)};
    if (pick(4) == 0) {
      spec.outputs.push_back(jvp(pool.back(), vars[1], vars[2]));
    } else {
      vars.push_back(table_);
      const SDVariables slopes = gradients(pool.back(), vars);
      for (std::size_t i = 0; i < vars.size(); ++i) {
        if (pick(2) == 0) {
          spec.outputs.push_back(slopes[i]);
        } else {
          spec.updates.push_back({vars[i], i == 1 && pick(2) == 0 ? vars[2] : vars[i] - 0.01 * slopes[i]});
        }
      }
    }
  }

  SameDiff sd;
  PlanSpec spec;

 private:
  std::size_t pick(std::size_t count) { return random_() % count; }
  NDArray draw(const Shape& shape) { return NDArray::normal(shape, 1, random_(), type_); }
  SDVariable oneOf(const std::vector<std::function<SDVariable()>>& steps) {
    return steps[pick(steps.size())]();
  }
  SDVariable any(const SDVariables& pool) {
    return pool[pool.size() - 1 - pick(pick(2) == 0 ? 2 : pool.size())];
  }
  SDVariable whole(const SDVariable& x) const { return broadcastTo(x, like_); }

  void grow(SDVariables& pool, std::size_t count, int depth) {
    for (; count > 0; --count)
      pool.push_back(depth > 0 && pick(5) == 0 ? region(pool, depth - 1) : plain(pool));
  }

  SDVariable plain(const SDVariables& pool) {
    const SDVariable a = any(pool);
    const SDVariable b = any(pool);
    const SDVariable index = cast(3 * tanh(sum(b)), pick(2) == 0 ? DataType::Int32 : DataType::Int64);
    return oneOf({
        [&] { return a + b; },
        [&] { return a * b; },
        [&] { return a * b; },
        [&] { return 0.5 * a - b; },
        [&] { return -a / (1 + b * b); },
        [&] { return sin(a * (pick(9) == 0 ? 1e12 : 1)) + cos(b); },
        [&] { return tanh(a) * exp(-abs(b)); },
        [&] { return where(a > 0, sqrt(a), b); },
        [&] { return sqrt(relu(a)) * b; },
        [&] { return pow(abs(a), 1.5) - pow(0.9, b) + pow(0.9, a); },
        [&] { return maximum(a, b) - floor(a); },
        [&] { return a - mean(b) + max(whole(a)); },
        [&] { return a / norm2(whole(b)); },
        [&] { return like_.shape().rank() == 0 ? a : softmax(whole(a)) + reverse(whole(b), 0); },
        [&] { return like_.shape().rank() == 0 ? b : matmul(whole(a), transpose(whole(b))); },
        [&] { return cast(cast(a, DataType::Float32), type_) + cast(cast(b, DataType::Float64), type_); },
        [&] {
          return a * gather(pick(2) == 0 ? table_ : table_ * sum(a), pick(9) == 0 ? index * 20 : index);
        },
        [&] { return a + cast(7 / (pick(4) == 0 ? index : index * 2 - 1), type_); },
    });
  }

  /// Results of the big shape, from a body that sees all that was made before it.
  SDVariables body(SDVariables pool, const SDVariables& given, std::size_t results, int depth) {
    pool.insert(pool.end(), given.begin(), given.end());
    grow(pool, 1 + pick(5), depth);
    SDVariables made = {whole(pool.back())};
    while (made.size() < results)
      made.push_back(whole(pick(3) == 0 && !given.empty() ? given[pick(given.size())] : any(pool)));
    return made;
  }

  SDVariable region(const SDVariables& pool, int depth) {
    SDVariables start;
    for (std::size_t count = pick(9) == 0 ? 12 : 1 + pick(3); count > 0; --count)
      start.push_back(whole(any(pool)));
    const SDVariable scalar = sum(any(pool));
    return oneOf({
        [&] {
          const auto side = [&] { return body(pool, {}, 2, depth); };
          return cond(scalar > 0, side, side)[pick(2)];
        },
        [&] {
          const auto step = [&](const SDVariables& carry, const SDVariables& row) {
            SDVariables given = carry;
            given.push_back(row[0]);
            const SDVariables made = body(pool, given, carry.size() + 1, depth);
            return Scanned{{made.begin(), made.end() - 1}, {made.back()}};
          };
          const Scanned last =
              scan(start, {table_}, step, {.reverse = pick(2) == 0, .checkpointEvery = pick(5) == 0 ? 4 : 1});
          return last.carry[pick(start.size())] + mean(last.outputs[0], 0);
        },
        [&] {
          start.push_back(3 * tanh(scalar));
          const auto trip = [&](const SDVariables& state) {
            SDVariables next = body(pool, state, state.size() - 1, depth);
            next.push_back(state.back() + 1);
            return next;
          };
          return whileLoop(start, [](const SDVariables& state) { return state.back() < 2; }, trip,
                           {.maxIterations = pick(9) == 0 ? 2 : 6})[0];
        },
    });
  }

  DataType type_;
  std::mt19937_64 random_;
  SDVariable table_, like_;
};

}  // namespace

TEST_CASE("native code gives each op and its gradients the interpreter's bits") {
  for (const Row& row : allRows()) {
    for (const DataType type : row.types) {
      for (const Samples& samples : row.cases) {
        CAPTURE(row.name, type, samples.front().shape, samples.back().shape);
        if (row.name.starts_with("random") || row.name == "dropout" || row.name == "derive_key" ||
            row.name == "require")
          continue;  // each run draws anew
        Instance instance(row, type, samples, Leaves::KnownSizes);
        checkedBothWays(instance.sd, {.feeds = instance.feeds, .outputs = instance.resultAndGradients()});
      }
    }
  }
}

TEST_CASE(
    "native code gives each elementwise op the interpreter's bits on odd values, in scalars and in vectors") {
  const std::size_t seed = GENERATE(range(0, 17));
  const std::int64_t count = seed == 0 ? 1102 : seed == 1 ? 43 : seed == 2 ? 45 : 4;
  for (const Row& row : elementwiseRows()) {
    for (const DataType type : row.types) {
      if (type >= DataType::Complex64) continue;
      CAPTURE(row.name, type, count, seed);
      Samples samples = row.cases.front();
      if (samples.front().shape.rank() != 0) continue;  // it broadcasts along named axes
      for (Sample& sample : samples) sample.shape = {count};
      Instance instance(row, type, samples, Leaves::KnownSizes);
      SDVariables outputs = instance.resultAndGradients();
      outputs.push_back(
          where(instance.result == instance.result, instance.result, instance.result));  // a chain
      std::size_t shift = 0;
      for (auto& [name, feed] : instance.feeds) feed = withOddValues(feed, seed + 3 * seed * shift++);
      checkedBothWays(instance.sd, {.feeds = instance.feeds, .outputs = outputs});
    }
  }
}

TEST_CASE("functions of a few short rows agree with those of many, on odd values") {
  const DataType type = GENERATE(DataType::Float32, DataType::Float64);
  const Shape shape = GENERATE(Shape{1}, Shape{3}, Shape{2, 4}, Shape{4, 1}, Shape{2, 3, 2}, Shape{6, 6});
  for (std::size_t seed = 0; seed < 42; ++seed) {
    CAPTURE(type, shape, seed);
    SameDiff sd;
    const SDVariable x = sd.var("x", withOddValues(NDArray::normal(shape, 1, seed, type), seed));
    const int axis = 1 + static_cast<int>(seed % shape.rank());
    const auto functionsOf = [&](const SDVariable& rows) {
      const SDVariable flat = reshape(rows, {rows.shape()[0], -1});
      return SDVariables{sum(rows, axis), max(rows, axis),   min(rows, axis),
                         max(flat, 1),    norm1(rows, axis), norm2(rows, axis),
                         norm2(flat, 1),  softmax(rows),     logSoftmax(rows)};
    };
    const SDVariable many = stackAlong(SDVariables(40, x));
    std::vector<NDArray> expected = evaluateReference(functionsOf(many));
    expected[0] = sum(cast(many, DataType::Float64), axis).eval().castTo(type);  // its terms may cancel
    const Outcome outcome = checkedBothWays(sd, {.outputs = functionsOf(expandDims(x, 0))});
    for (std::size_t i = 0; i < expected.size(); ++i)
      CHECK(near(outcome.arrays[i], expected[i].rows(0, 1), type == DataType::Float32 ? 1e-5 : 1e-13));
  }
}

TEST_CASE("native code gives random programs of small arrays the interpreter's bits and errors") {
  int failing = 0;
  int finite = 0;
  for (std::uint64_t seed = 0; seed < 3000; ++seed) {
    CAPTURE(seed);
    RandomProgram program(seed);
    const Outcome outcome = checkedBothWays(program.sd, program.spec);
    const auto isFinite = [](double x) { return std::isfinite(x); };
    if (!outcome.error.empty()) {
      ++failing;
    } else if (std::ranges::all_of(outcome.arrays.back().castTo(DataType::Float64).toVector<double>(),
                                   isFinite)) {
      ++finite;
    }
  }
  // So that neither errors nor NaN hide the rest.
  CHECK(failing > 100);
  CHECK(finite > 1500);
}
