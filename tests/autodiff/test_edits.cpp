// Work on a few elements of a large array makes no copy of it. A plan's arena shows that, as it holds all
// that is not in a variable.

#include <algorithm>
#include <numeric>

#include "native/both_ways.hpp"

namespace {

using In = const SDVariables&;

std::int64_t bytesOf(const SDVariable& x) {
  return x.shape().elementCount() * static_cast<std::int64_t>(sizeOf(x.dataType()));
}

std::int64_t arenaOf(SameDiff& sd, const PlanSpec& spec) {
  return static_cast<std::int64_t>(sd.compile(spec).describe().arenaBytes);
}

NDArray indices(const std::vector<std::int64_t>& values) { return NDArray::of({values.size()}, values); }

/// How many steps in loops and branches make an array of this shape that is not an edit.
int wholePassesIn(const std::vector<PlanStep>& steps, const Shape& shape, bool isInside = false) {
  int count = 0;
  for (const PlanStep& step : steps) {
    const bool isEdit =
        step.opNames[0].starts_with("scatter") || step.opNames[0] == "copy" || !step.bodies.empty();
    count += isInside && !isEdit && step.type.shape == shape ? 1 : 0;
    for (const PlanBody& body : step.bodies) count += wholePassesIn(body.steps, shape, true);
  }
  return count;
}

}  // namespace

TEST_CASE("scatters write straight into their variable, and all or nothing") {
  SameDiff sd;
  const SDVariable table = sd.state("table", NDArray::zeros({1000, 16}, DataType::Float64));
  const SDVariable first = sd.placeHolder("first", DataType::Int64, {3});
  const SDVariable second = sd.placeHolder("second", DataType::Int64, {1});
  const SDVariable added = scatterAdd(table, first, sd.constant(NDArray::ones({3, 16}, DataType::Float64)));
  const SDVariable next = scatterUpdate(added, second, gather(added, sd.constant(indices({7}))) + 10);
  // One output reads the old value, and one the new.
  const PlanSpec spec{.feeds = {{"first", indices({7, -1, 7})}, {"second", indices({2})}},
                      .outputs = {sum(gather(table, second)), sum(gather(next, first))},
                      .updates = {{table, next}}};
  CHECK(arenaOf(sd, spec) < bytesOf(table) / 10);

  Plan plan = sd.compile(spec);
  for (const double old : {0, 12}) {
    plan.run();
    CHECK(plan.output(0).toDouble() == 16 * old);
    CHECK(plan.output(1).toDouble() == 16 * (old == 0 ? 5 : 10));
  }
  const NDArray before = table.getArr();
  CHECK(sum(table).eval().toDouble() == 16 * (4 + 2 + 14));
  plan.bind("second", indices({1000}));
  CHECK(refuses([&] { plan.run(); }, R"(indices "second" has 1000 at position 0)"));
  CHECK(equal(table.getArr(), before));
}

TEST_CASE("scatters that a later step needs are undone if that step fails") {
  SameDiff sd;
  const SDVariable cache = sd.state("cache", NDArray::range(0, 5000, 1, DataType::Float64));
  const SDVariable first = sd.placeHolder("first", DataType::Int64, {3});
  const SDVariable added = scatterAdd(cache, first, sd.placeHolder("terms", DataType::Float64, {3}));
  // Each further index is read from what was just written.
  const SDVariable second = cast(gather(added, first), DataType::Int64);
  const SDVariable next = scatterUpdate(added, second, 2 * gather(added, first));
  const SDVariable result = gather(next, cast(gather(next, second), DataType::Int64));
  const auto specWith = [&](double term) {
    return PlanSpec{.feeds = {{"first", indices({7, 9, 7})}, {"terms", doubles({1, term, 1})}},
                    .outputs = {result},
                    .updates = {{cache, next}}};
  };
  CHECK(arenaOf(sd, specWith(0)) < bytesOf(cache) / 10);
  const NDArray before = cache.getArr();
  for (const double term : {6000, 3000}) {  // the second scatter fails, or the last gather
    CHECK(refuses([&] { sd.compile(specWith(term)).run(); }, "out of range"));
    CHECK(refuses([&] { sd.compile(specWith(term)).profile(2); }, "out of range"));
    CHECK(equal(cache.getArr(), before));
  }
  const std::vector<NDArray> expected = evaluateReference({result, next}, specWith(100).feeds);
  Plan plan = sd.compile(specWith(100));
  CHECK(plan.profile(1).runs[0].size() == plan.describe().steps.size() + 1);
  CHECK(equal(plan.output(0), expected[0]));
  CHECK(equal(cache.getArr(), expected[1]));
}

TEST_CASE("an update whose old value is needed afterwards is still right") {
  SameDiff sd;
  const SDVariable a = sd.state("a", NDArray::range(0, 100, 1, DataType::Float64));
  const SDVariable b = sd.state("b", NDArray::zeros({100}, DataType::Float64));
  const SDVariable at = sd.state("at", indices({5}));
  const SDVariable once = scatterAdd(a, at, sd.constant(doubles({1000})));
  const SDVariable twice = scatterAdd(once, at, sd.constant(doubles({1000})));
  const SDVariable forB = std::vector{a, once, twice, twice - a}[GENERATE(0, 1, 2, 3)];
  const std::vector<NDArray> expected = evaluateReference({twice, forB});
  sd.compile({.updates = {{a, twice}, {b, forB}}}).run();
  CHECK(equal(a.getArr(), expected[0]));
  CHECK(equal(b.getArr(), expected[1]));
}

TEST_CASE("a loop fills its state in place, and so does its gradient") {
  // a[i + 1] = c a[i], so that the sum's slope is that of a geometric series.
  constexpr std::int64_t count = 3000;
  constexpr double c = 0.999;
  const int kind = GENERATE(0, 1, 2);
  CAPTURE(kind);
  SameDiff sd;
  const SDVariable factor = sd.var("c", NDArray::scalar(c));
  const auto next = [&](In state) -> SDVariables {
    const auto write = [&] {
      return scatterUpdate(state[0], state[1] + 1, factor * gather(state[0], state[1]));
    };
    return {write(), state[1] + 1};
  };
  const auto scanned = [&](In start, std::int64_t length, const auto& step) {
    return scan(start, {}, [&](In state, In) { return Scanned{step(state), {}}; }, {.length = length}).carry;
  };
  const SDVariables start = {sd.var("a", NDArray::ones({count + 1}, DataType::Float64)),
                             sd.constant(NDArray::scalar(std::int64_t{0}))};
  const SDVariable filled =
      kind == 0 ? scanned(start, count, next)[0]
      : kind == 1
          ? whileLoop(start, [](In state) { return state[1] < count; }, next, {.maxIterations = count})[0]
          : scanned(start, count / 10, [&](In state) { return scanned(state, 10, next); })[0];
  double value = 0;
  double slope = 0;
  for (int i = 0; i <= count; ++i) {
    value += std::pow(c, i);
    slope += i * std::pow(c, i - 1);
  }
  const PlanSpec spec{.outputs = {sum(filled), grad(sum(filled), factor)}};
  const Outcome outcome = checkedBothWays(sd, spec);
  CHECK(near(outcome.arrays[0], NDArray::scalar(value), 1e-12));
  CHECK(near(outcome.arrays[1], NDArray::scalar(slope), 1e-12));
  CHECK(arenaOf(sd, {.outputs = {filled}}) < 2 * bytesOf(filled));
  if (kind == 2) return;  // the inner loop runs again from the outer one's stored state
  CHECK(arenaOf(sd, spec) < 10 * bytesOf(filled));
  CHECK(wholePassesIn(sd.compile(spec).describe().steps, filled.shape()) == 0);
}

TEST_CASE("a loop's gradient stays in place through a root, and its tangents through smooth ops") {
  const bool isForward = GENERATE(false, true);
  SameDiff sd;
  const SDVariable a = sd.var("a", NDArray::ones({500}, DataType::Float64));
  const auto step = [&](In state, In i) {
    const SDVariable last = gather(state[0], i[0] - 1);
    return Scanned{{scatterUpdate(state[0], i[0], cos(isForward ? last : sqrt(last)))}, {}};
  };
  const SDVariable total =
      sum(scan({a}, {sd.constant(NDArray::range(1, 500, 1, DataType::Int64))}, step).carry[0]);
  double value = 1;
  double slope = 1;
  double sumOfSlopes = 1;
  for (int i = 1; i < 500; ++i) {
    const double angle = isForward ? value : std::sqrt(value);
    sumOfSlopes += slope *= -std::sin(angle) / (isForward ? 1 : 2 * angle);
    value = std::cos(angle);
  }
  const PlanSpec spec{.outputs = {isForward ? jvp(total, a, onesLike(a)) : sum(grad(total, a))}};
  CHECK(near(checkedBothWays(sd, spec).arrays[0], NDArray::scalar(sumOfSlopes), 1e-12));
  CHECK(arenaOf(sd, spec) < 20 * bytesOf(a));
  CHECK(wholePassesIn(sd.compile(spec).describe().steps, a.shape()) == 0);
}

TEST_CASE("a branch in a loop edits the state in place") {
  SameDiff sd;
  const SDVariable draws = sd.var("draws", randomIntegers({500}, 2000, 1));
  const auto step = [](In state, In x) {
    const auto count = [&] { return scatterAdd(state[0], x[0], onesLike(x[0])); };
    return Scanned{{cond(x[0] < 1000, count, [&] { return state[0]; })}, {}};
  };
  const SDVariable counts =
      scan({sd.var("zeros", NDArray::zeros({1000}, DataType::Int64))}, {draws}, step).carry[0];
  std::vector<std::int64_t> expected(1000);
  for (const std::int64_t draw : draws.getArr().toVector<std::int64_t>()) {
    if (draw < 1000) ++expected[draw];
  }
  CHECK(equal(checkedBothWays(sd, {.outputs = {counts}}).arrays[0], indices(expected)));
  CHECK(arenaOf(sd, {.outputs = {counts}}) < 2 * bytesOf(counts));
}

TEST_CASE("the gradient of a table that a loop reads takes no pass over it in a step") {
  const int kind = GENERATE(0, 1, 2, 3);
  CAPTURE(kind);
  SameDiff sd;
  const SDVariable table = sd.var("table", NDArray::normal({700, 3}, 1, 1));
  const SDVariable ids = sd.var("ids", randomIntegers({201}, 30, 2));
  const auto termOf = [&](const SDVariable& id) { return sum(square(gather(table, id))); };
  const auto step = [&](In total, In x) {
    const SDVariable term =
        kind == 1 ? cond(x[0] >= 0, [&] { return termOf(x[0]); }, [&] { return total[0]; }) : termOf(x[0]);
    return Scanned{{total[0] + term}, {}};
  };
  const auto trip = [&](In state) -> SDVariables {
    return {state[0] + termOf(gather(ids, state[1])), state[1] + 1};
  };
  const SDVariable zero = sd.constant(NDArray::scalar(0.0F));
  const SDVariable loss = kind < 3
                              ? scan({zero}, {ids}, step, {.checkpointEvery = kind == 2 ? 10 : 1}).carry[0]
                              : whileLoop(
                                    {zero, sd.constant(NDArray::scalar(std::int64_t{0}))},
                                    [](In state) { return state[1] < 201; }, trip, {.maxIterations = 300})[0];
  const PlanSpec spec{.outputs = {grad(loss, table)}};
  const SDVariable reads = segmentSum(cast(onesLike(ids), DataType::Float32), ids, 700);
  CHECK(near(checkedBothWays(sd, spec).arrays[0], (2 * expandDims(reads, 1) * table).eval(), 1e-6));
  CHECK(wholePassesIn(sd.compile(spec).describe().steps, table.shape()) == 0);
}

TEST_CASE("the gradients of many slices are added into one array") {
  const int axis = GENERATE(0, 1, 2);
  const std::int64_t window = GENERATE(1, 3);
  CAPTURE(axis, window);
  SameDiff sd;
  std::vector<std::int64_t> sizes = {3, 2, 5};
  sizes[axis] = 200;
  const SDVariable x = sd.var("x", NDArray::normal(sizes, 1, 1, DataType::Float64));
  SDVariable loss = sum(x);
  for (std::int64_t i = 0; i + window <= 200; ++i) loss += sum(sin(stridedSlice(x, axis, {i, i + window})));
  const SDVariable gradient = grad(loss, x);
  CHECK(near(checkedBothWays(sd, {.outputs = {gradient}}).arrays[0], evaluateReference({gradient})[0], 1e-13,
             1e-14));
  const auto isWhole = [&](const PlanStep& step) { return step.type.shape == x.shape(); };
  CHECK(std::ranges::count_if(sd.compile({.outputs = {gradient}}).describe().steps, isWhole) <= 2 + window);
}

TEST_CASE("many updates of a few rows of a long array are added accurately") {
  SameDiff sd;
  const NDArray places = randomIntegers({100000}, 3, 1);
  const SDVariable sums =
      scatterAdd(sd.var("x", NDArray::zeros({3000000}, DataType::Float32)), 999999 * sd.var("ids", places),
                 0.1 * sd.var("ones", NDArray::ones({100000}, DataType::Float32)));
  const std::vector<float> result = sums.eval().toVector<float>();
  for (std::int64_t row = 0; row < 3; ++row) {
    const auto count = static_cast<double>(std::ranges::count(places.values<std::int64_t>(), row));
    CHECK(std::abs(result[999999 * row] / (0.1 * count) - 1) < 1e-6);
  }
}
