// Training a table of which a step reads a few rows.

#include <algorithm>

#include "support/support.hpp"

namespace {

const std::vector<Updater> updaters = {Sgd{0.1},
                                       Sgd{.learningRate = 0.1, .momentum = 0.9, .nesterov = true},
                                       AdaGrad{0.1},
                                       Adam{0.1},
                                       AdamW{0.1},
                                       AmsGrad{0.1},
                                       RmsProp{.learningRate = 0.1, .momentum = 0.5},
                                       AdaDelta{}};

/// Reads its table in three places, one of them a loop, and takes a root that makes the gradient try for
/// chance zeros.
struct Model {
  explicit Model(DataType type = DataType::Float64, int axis = 0, std::int64_t rows = 2000)
      : table(sd.var("table", NDArray::normal(axis == 0 ? Shape{rows, 4} : Shape{4, rows}, 1, 1, type))),
        gain(sd.var("gain", NDArray::scalar(0.5).castTo(type))) {
    const SDVariable pairs = sd.placeHolder("pairs", DataType::Int32, {5, 2});
    const SDVariable list = sd.placeHolder("list", DataType::Int64, {6});
    const auto step = [&](const SDVariables& carry, const SDVariables& id) {
      return Scanned{{sin(carry[0] + sum(gather(table, id[0], axis)))}, {}};
    };
    loss = cos(sqrt(sum(square(abs(gather(table, pairs, axis) * gain))))) +
           abs(scan({gain}, {list}, step).carry[0]) +
           sum(abs(gather(table, sd.constant(NDArray::scalar(-1)), axis)));
  }

  static Arrays batch(std::uint64_t seed) {
    return {{"pairs", randomIntegers({5, 2}, 12, seed, DataType::Int32)},
            {"list", randomIntegers({6}, 20, seed + 9)}};
  }

  void train(const std::vector<Update>& updates) {
    for (std::uint64_t step = 0; step < 4; ++step)
      sd.compile({.feeds = batch(step), .updates = updates}).run();
  }

  SameDiff sd;
  SDVariable table, gain, loss;
};

}  // namespace

TEST_CASE("a step on a table's rows is the step on all of it, with no array of its size") {
  const Updater updater = GENERATE(from_range(updaters));
  MinimizeOptions options =
      GENERATE(MinimizeOptions{}, MinimizeOptions{.clipValue = 0.3, .clipNorm = 0.5},
               MinimizeOptions{.l1 = 0.01, .l2 = 0.1}, MinimizeOptions{.weightDecay = 0.1});
  const auto [type, axis] = GENERATE(std::pair(DataType::Float64, 0), std::pair(DataType::Float64, 1),
                                     std::pair(DataType::Complex128, 0));
  CAPTURE(updater.index(), options.l1, options.weightDecay, type, axis);
  Model rows(type, axis);
  const std::vector<Update> updates = minimize(rows.loss, updater, options);
  rows.train(updates);

  Model whole(type, axis);
  options.variables = {whole.table, whole.gain};
  const SDVariables slopes = gradients(whole.loss, {whole.table, whole.gain});
  whole.train(applyGradients({slopes[0] * 1, slopes[1]}, updater, options));
  for (const Update& update : updates) {
    CAPTURE(update.variable.name());
    CHECK(
        near(update.variable.getArr(), whole.sd.getVariable(update.variable.name()).getArr(), 1e-10, 1e-14));
  }
  if (type == DataType::Float64) {
    Model large(type, axis, 20000);
    const Plan plan = large.sd.compile(
        {.feeds = Model::batch(0),
         .updates = minimize(large.loss, updater, {.clipNorm = options.clipNorm, .l2 = options.l2})});
    CHECK(plan.describe().arenaBytes < 20000 * 4 * sizeof(double) / 4);
  }
}

TEST_CASE("a step that has nothing to do on the other rows does not go over them") {
  const auto [updater, isLazy] =
      GENERATE(std::pair<Updater, bool>(Sgd{0.1}, false), std::pair<Updater, bool>(AdaGrad{0.1}, false),
               std::pair<Updater, bool>(AdamW{0.1}, true));
  Model model;
  const std::vector<Update> updates = minimize(model.loss, updater, {.clipNorm = 1, .lazy = isLazy});
  int scatters = 0;
  for (const PlanStep& step :
       model.sd.compile({.feeds = Model::batch(0), .updates = updates}).describe().steps) {
    if (step.type.shape != model.table.shape()) continue;
    CHECK(step.opNames == std::vector<std::string>{"scatter_update"});
    ++scatters;
  }
  CHECK(scatters == (isLazy ? 3 : std::holds_alternative<AdaGrad>(updater) ? 2 : 1));
}

TEST_CASE("with an open batch, each plan takes the rows or the whole table, whichever is less work") {
  const Updater updater = GENERATE(Updater(Sgd{0.1}), Updater(Adam{0.1}));
  const std::int64_t batch = GENERATE(1, 300);
  const int place = GENERATE(0, 1, 2);
  CAPTURE(updater.index(), batch, place);
  const auto step = [&](bool hidesRows) {
    SameDiff sd;
    const SDVariable table = sd.var("table", NDArray::normal({20000, 4}, 1, 1, DataType::Float64));
    const SDVariable ids = sd.placeHolder("ids", DataType::Int64, {-1, 100});
    const auto read = [&] { return sum(sin(gather(table, ids))); };
    const auto trip = [&](const SDVariables& state) { return SDVariables{state[0] + read(), state[1] + 1}; };
    const SDVariable zero = sd.constant(NDArray::scalar(0.0));
    const SDVariable loss =
        place == 0   ? read()
        : place == 1 ? cond(max(ids) > 0, read, [&] { return zero; })
                     : whileLoop({zero, zero}, [](const SDVariables& state) { return state[1] < 2; }, trip,
                                 {.maxIterations = 3})[0];
    const SDVariable slope = grad(loss, table);
    Plan plan = sd.compile({.feeds = {{"ids", randomIntegers({batch, 100}, 500, 1)}},
                            .updates = applyGradients({hidesRows ? 2 * slope : slope + slope}, updater,
                                                      {.variables = {table}, .clipNorm = 1})});
    plan.run();
    plan.run();
    return std::pair(table.getArr(), plan.describe());
  };
  const auto [table, description] = step(false);
  CHECK(near(table, step(true).first, 1e-10, 1e-13));
  const auto findsRows = [](const PlanStep& each) { return each.opNames[0] == "last_places"; };
  CHECK(std::ranges::any_of(description.steps, findsRows) == (batch == 1));
  if (batch == 1) CHECK(description.arenaBytes < 20000 * 4 * sizeof(double) / 4);
}

TEST_CASE("fit refuses a row that is not finite, and leaves the table as it was") {
  SameDiff sd;
  const SDVariable rows = layers::embedding(sd.placeHolder("ids", DataType::Int64, {-1}), "items", 5000, 2,
                                            {.initializer = initializers::constant(1)});
  const auto fitAt = [&](double rate) {
    fit(sd, {{"ids", NDArray::range(0, 4, 1, DataType::Int64)}},
        {.loss = sum(1e20 * rows), .updater = Sgd{rate}});
    return sum(sd.getVariable("items/table")).eval().toDouble();
  };
  CHECK(refuses([&] { fitAt(1e20); }, "a new value of a var or a state is not finite"));
  CHECK(equal(sd.getVariable("items/table").getArr(), NDArray::ones({5000, 2})));
  CHECK(std::abs(fitAt(1e-20) - 9992) < 1e-2);
}

TEST_CASE("lazy Adam takes the steps of PyTorch's SparseAdam") {
  SameDiff sd;
  const SDVariable w = sd.var("w", doubles({4, 2}, {1, -2, 0.5, 3, -1, 0.25, 2, 2}));
  const SDVariable loss = sum(pow(gather(w, sd.placeHolder("ids", DataType::Int32, {-1})), 3));
  const std::vector<Update> updates =
      minimize(loss, Adam{.learningRate = 0.1, .epsilon = 1e-2}, {.lazy = true});
  for (const std::vector<int>& ids : {std::vector{0, 2, 0}, {1, 1, 2}, {2, 0, 1}})
    sd.compile({.feeds = {{"ids", NDArray::of({3}, ids)}}, .updates = updates}).run();
  // From PyTorch 2.16.
  CHECK(near(w.getArr(),
             doubles({4, 2}, {0.8311626444489838, -2.1789781276938136, 0.3745185399591521, 2.847046571032642,
                              -1.2796028593672684, 0.13034925085290477, 2, 2}),
             1e-13));

  const NDArray before = w.getArr();
  const auto stepOn = [&](const std::vector<int>& ids) {
    sd.compile({.feeds = {{"ids", NDArray::of({ids.size()}, ids)}}, .updates = updates}).run();
  };
  CHECK(refuses([&] { stepOn({0, 4}); }, R"(indices "ids" has 4 at position 1)"));
  CHECK(sd.getVariable("w/adam/step").getArr().item<std::int64_t>() == 3);
  stepOn({});
  CHECK(equal(w.getArr(), before));
  CHECK(refuses([&] { minimize(loss + sum(w), Adam{}, {.lazy = true}); },
                "no trained var is read by gather alone"));
  const auto read = [&] { return sum(gather(w, sd.constant(NDArray::scalar(1)))); };
  CHECK(refuses([&] { minimize(cond(loss > 0, read, read), Adam{}, {.lazy = true}); },
                R"(the rows of "w" that a step reads are not known)"));
}

TEST_CASE("a sparse product that picks few rows has a gradient of those rows") {
  const bool adjointA = GENERATE(false, true);
  SameDiff sd;
  const SDVariable table = sd.var("table", NDArray::normal({5000, 3}, 1, 1, DataType::Complex128));
  const SDVariable places = sd.var("places", NDArray::of<int>({3, 2}, {0, 7, 1, 4999, 1, 7}));
  const SDVariable values = sd.constant(NDArray::normal({3}, 1, 2, DataType::Complex128));
  const SDVariable bags =
      sparseTensorDenseMatMul(adjointA ? reverse(places, 1) : places, values,
                              adjointA ? Shape{5000, 2} : Shape{2, 5000}, table, {.adjointA = adjointA});
  const SDVariables columns = unstack(places, 1);
  const SDVariable plain =
      segmentSum(expandDims(adjointA ? conj(values) : values, 1) * gather(table, columns[1]), columns[0], 2);
  CHECK(near(grad(abs(bags), table).eval(), grad(abs(plain), table).eval(), 1e-14));
  CHECK(sd.compile({.updates = minimize(abs(bags), Sgd{0.1})}).describe().arenaBytes < 5000);
}

TEST_CASE("fit trains a table by its rows") {
  SameDiff sd;
  const SDVariable ids = sd.placeHolder("ids", DataType::Int64, {-1});
  const SDVariable rows =
      layers::embedding(ids, "items", 50000, 2, {.initializer = initializers::constant(1)});
  const Arrays data = {{"ids", NDArray::range(0, 70, 1, DataType::Int64)}};
  // Each step halves its rows. Momentum would go on moving them.
  fit(sd, data,
      {.loss = sum(square(rows)),
       .updater = Sgd{.learningRate = 0.25, .momentum = 0.9},
       .minimize = {.lazy = true},
       .batchSize = 16});
  const NDArray table = sd.getVariable("items/table").getArr();
  CHECK(equal(table.rows(0, 70), (0.5 * sd.constant(NDArray::ones({70, 2}))).eval()));
  CHECK(equal(table.rows(70, 50000), NDArray::ones({49930, 2})));
}
