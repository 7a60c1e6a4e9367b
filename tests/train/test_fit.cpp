#include <cmath>
#include <set>
#include <sstream>

#include "support/files.hpp"
#include "support/named_arrays.hpp"

namespace {

using Numbers = std::vector<std::int64_t>;

/// The loss is mean((w - x)^2) / 2, so that a step of SGD at rate 1 makes w the batch's mean.
struct Mean {
  SameDiff sd;
  SDVariable x = sd.placeHolder("x", DataType::Float64, {-1});
  SDVariable w = sd.var("w", NDArray::scalar(0.0));
  TrainingConfig config = {
      .loss = mean(square(w - x)) / 2, .updater = Sgd{1}, .batchSize = 2, .shuffle = false};

  History train(const std::vector<double>& values) { return fit(sd, {{"x", doubles(values)}}, config); }
  double value() const { return w.getArr().item<double>(); }
};

/// Example i is the number i.
struct Counting final : DataSource {
  std::int64_t size() const override { return 10; }
  Arrays read(const BatchRequest& request) override {
    const Numbers& batch = batches.emplace_back(request.examples.begin(), request.examples.end());
    seeds.insert(request.seed);
    return {{"x", NDArray::of({batch.size()}, batch).castTo(DataType::Float64)}};
  }

  std::vector<Numbers> batches;
  std::set<std::uint64_t> seeds;
};

}  // namespace

TEST_CASE("fit takes a step for each batch, the short one too, and weighs them by their examples") {
  Mean model;
  model.config.validation = {{"x", doubles({8, 9, 13})}};
  model.config.metrics = {{"large", model.x > 4}};
  const History history = model.train({1, 3, 5, 7, 9});
  CHECK(model.value() == 9);
  // w is 0, 2 and 6 before the three steps.
  const History expected = {{{"loss", {(1 + 9 + 9 + 25 + 9) / 10.0}},
                             {"large", {0.6}},
                             {"validation/loss", {(1 + 0 + 16) / 6.0}},
                             {"validation/large", {1}}}};
  CHECK(history == expected);

  model.config.dropLast = true;
  model.train({1, 3, 5, 7, 9});
  CHECK(model.value() == 6);
}

TEST_CASE("each epoch is a new shuffle of all the examples, which the seed decides") {
  const auto batchesFor = [](std::uint64_t seed) {
    Mean model;
    Counting source;
    fit(model.sd, source, {.loss = model.config.loss, .epochs = 2, .batchSize = 4, .seed = seed});
    CHECK(source.seeds.size() == 6);
    return source.batches;
  };
  const std::vector<Numbers> batches = batchesFor(0);
  for (const int first : {0, 3}) {
    std::multiset<std::int64_t> seen;
    for (int i = first; i < first + 3; ++i) seen.insert(batches.at(i).begin(), batches.at(i).end());
    CHECK(seen == std::multiset<std::int64_t>{0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
    CHECK(batches[first + 2].size() == 2);
  }
  CHECK(batches[0] != batches[3]);
  CHECK(batches == batchesFor(0));
  CHECK(batches != batchesFor(1));
}

TEST_CASE("arrays and a source of the same examples train alike, at any thread count") {
  Mean fromSource;
  Mean fromArrays;
  for (Mean* model : {&fromSource, &fromArrays})
    model->config = {.loss = model->config.loss, .epochs = 3, .batchSize = 3};
  Counting source;
  CHECK(fit(fromSource.sd, source, fromSource.config) == fromArrays.train({0, 1, 2, 3, 4, 5, 6, 7, 8, 9}));

  const auto trained = [](int threads) {
    const ThreadCount count(threads);
    Classifier model(700, 300);
    model.sd.setLossVariables({model.loss});
    return std::pair(fit(model.sd, model.feeds, {.batchSize = 700}), getWeights(model.sd));
  };
  CHECK(equal(trained(1).second, trained(3).second));
}

TEST_CASE("shuffling keeps each example's arrays together") {
  SameDiff sd;
  const SDVariable rows = sd.placeHolder("rows", DataType::Float32, {-1, 5000});
  const SDVariable sums = sd.placeHolder("sums", DataType::Float32, {-1});
  const NDArray data = NDArray::normal({50, 5000}, 1, 0);
  const Arrays all = {{"rows", data}, {"sums", sum(rows, 1).eval({{"rows", data}})}};
  const auto [kept, held] = splitData(all, 0.1);
  CHECK(held.at("rows").shape() == Shape{5, 5000});
  const SDVariable loss = square(sd.var("w", NDArray::scalar(1.0F)));
  const History history = fit(sd, kept,
                              {.loss = loss,
                               .batchSize = 16,
                               .validation = held,
                               .metrics = {{"apart", abs(sum(rows, 1) - sums) > 0.01}}});
  CHECK(history["apart"][0] == 0);
  CHECK(history["validation/apart"][0] == 0);
  const SDVariable both = sort(concat({sd.constant(kept.at("sums")), sd.constant(held.at("sums"))}));
  CHECK(equal(both.eval(), sort(sums).eval(all)));
}

TEST_CASE("validation and predict run without dropout, and with the shared feeds") {
  Mean model;
  const SDVariable y = dropout(model.x, 0.5) * model.sd.placeHolder("scale", DataType::Float64, {});
  const Arrays ones = {{"x", NDArray::ones({64}, DataType::Float64)}};
  model.config.feeds = {{"scale", NDArray::scalar(3.0)}};
  model.config.metrics = {{"kept", y == 3}};
  model.config.validation = ones;
  const History history = fit(model.sd, ones, model.config);
  CHECK(history["kept"][0] == 0);
  CHECK(history["validation/kept"][0] == 1);
  Counting source;
  CHECK(equal(predict(y, source, {.batchSize = 4, .feeds = model.config.feeds}),
              NDArray::range(0, 30, 3, DataType::Float64)));
  CHECK(refuses([&] { predict(sum(model.x, 0, {.keepDims = true}), ones); }, "has shape [1] for batch 1"));
}

TEST_CASE("without training mode, fit leaves running statistics as they are") {
  Mean model;
  model.config.loss += mean(layers::batchNorm(expandDims(model.x, 1), "norm"));
  model.config.training = false;
  for (const double loss : model.train({3, 5})["loss"])
    CHECK(std::abs(loss - (8.5 + 4 / std::sqrt(1 + 1e-5))) < 1e-13);
  CHECK(model.value() == 4);
  CHECK(equal(model.sd.getVariable("norm/mean").getArr(), doubles({0})));
}

TEST_CASE("a loss that turns NaN stops training, says where, and spoils nothing") {
  Mean model;
  const int line = __LINE__ + 1;
  model.config.loss += 0 * mean(log(model.x).rename("logarithm"));
  const std::string error = errorOf([&] { model.train({1, 3, 5, 7, 9, -1}); });
  INFO(error);
  for (const std::string& part :
       std::vector<std::string>{"fit: epoch 1, batch 3: the loss is NaN", R"("logarithm" has NaN at [1])",
                                "test_fit.cpp:" + std::to_string(line)})
    CHECK(error.find(part) != std::string::npos);
  CHECK(model.value() == 6);

  Mean fed;
  CHECK(refuses([&] { fed.train({1, 2, notANumber}); }, R"("x" has NaN at [0])"));
  Mean validated;
  validated.config.validation = {{"x", doubles({1, 2, notANumber})}};
  CHECK(refuses([&] { validated.train({1}); }, "validation after epoch 1, batch 2: the loss is NaN"));
}

TEST_CASE("a step that would write NaN or an infinity is not taken") {
  Mean model;
  const auto refused = [&](const std::vector<double>& data, const std::string& cause) {
    const std::string error = errorOf([&] { model.train(data); });
    INFO(error);
    CHECK(error.find(
              "epoch 1, batch 1: a new value of a var or a state is not finite, so the step was not taken") !=
          std::string::npos);
    CHECK(error.find(cause) != std::string::npos);
    for (const auto& [name, value] : storedValues(model.sd)) CHECK(value.toDouble() == 0);
  };
  const SDVariable squares = model.config.loss;
  model.config.updater = Sgd{1e308};
  refused({10}, "op multiply");
  model.config.updater = Adam{.epsilon = 0};
  refused({0}, "op over_root");
  model.config.updater = Sgd{.schedule = [](const SDVariable& step) { return 1 / step; }};
  refused({10}, "op divide");
  model.config.loss = mean(sqrt(model.w) + model.sd.var("b", NDArray::scalar(0.0)) * model.x);
  for (const Updater& updater : {Updater(Sgd{}), Updater(Adam{})}) {
    model.config.updater = updater;
    refused({1, 2}, "backward pass of op sqrt");
  }

  model.config.updater = Sgd{1};
  model.config.minimize.clipValue = 2;
  model.train({1, 2});
  CHECK(model.value() == -2);
}

TEST_CASE("huge steps that stay finite are taken, and the one that would not is refused") {
  Mean model;
  model.config.loss = -1e-10 * model.w * mean(model.x);
  model.config.batchSize = 1;
  model.config.updater = Sgd{.learningRate = 1e3, .momentum = 0.9999};
  model.train({1e300, 0});
  CHECK(near(model.w.getArr(), NDArray::scalar(1.9999e293), 1e-14));

  // From here the gradients are 0, and the velocity alone goes on.
  model.sd.getVariable("w/sgd/velocity").setArray(NDArray::scalar(-1e305));
  CHECK(refuses([&] { model.train({0, 0, 0}); }, "batch 2: a new value"));
  CHECK(std::isfinite(model.value()));
}

TEST_CASE("a later call of fit goes on to new shuffles and seeds, also once saved and loaded") {
  const auto batchesOf = [](int calls, std::int64_t epochs) {
    Mean model;
    model.sd.setLossVariables({model.config.loss});
    Counting source;
    for (int call = 0; call < calls; ++call) {
      fit(model.sd, source, {.epochs = epochs, .batchSize = 4, .dropLast = true});
      const Folder folder;
      save(model.sd, folder / "model");
      if (call == 4) model.sd = load(folder / "model");
    }
    CHECK(source.seeds.size() == 20);
    return source.batches;
  };
  CHECK(batchesOf(10, 1) == batchesOf(1, 10));
}

TEST_CASE("the history's weighted figures do not depend on the size of a batch") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1});
  const SDVariable weights = sd.placeHolder("weights", DataType::Float64, {-1});
  const SDVariable y = x + sd.var("b", NDArray::scalar(0.0));
  const auto errorBy = [&](LossReduction reduction) {
    return absoluteError(y, zerosLike(x), {weights, reduction});
  };
  const SDVariable above = sum(weights * x);
  const SDVariable below = sum(weights);
  const SDVariable scores = stackAlong({zerosLike(y), y}, 1);
  const Arrays data = {{"x", doubles({1, 2, -4, -8, -16})}, {"weights", doubles({1, 2, 0, 0, 1})}};
  const std::map<std::string, double> expected = {{"loss", 0.5 * 21 / 4 + 31.0 / 5},
                                                  {"accuracy", 0.75},
                                                  {"nonzero", 7},
                                                  {"mean", 21.0 / 5},
                                                  {"sums", -11.0 / 4},
                                                  {"means", -11.0 / 4},
                                                  {"none", 0},
                                                  {"guarded", -11.0 / 4},
                                                  {"branch", -11.0 / 4},
                                                  {"product", -11.0 / 4},
                                                  {"root", std::sqrt(21.0 / 4)}};
  const History history =
      fit(sd, data,
          {.loss = 0.5 * errorBy(LossReduction::MeanByWeight) + mean(abs(y)),
           .updater = Sgd{0},
           .batchSize = GENERATE(1, 2, 3, 5),
           .validation = data,
           .metrics = {{"accuracy", accuracy(scores, cast(onesLike(x), DataType::Int32), {weights})},
                       {"nonzero", errorBy(LossReduction::MeanByNonzeroWeight)},
                       {"mean", errorBy(LossReduction::Mean)},
                       {"branch", cond(
                                      below > 0, [&] { return above / below; }, [&] { return 0 * above; })},
                       {"guarded", where(sum(weights) > 0, sum(weights * x) / sum(weights), 0)},
                       {"product", matmul(weights, x) * (1 / clip(sum(weights), 1e-9, 1e9))},
                       {"root", sqrt(mean(errorBy(LossReduction::MeanByWeight)))},
                       {"sums", sum(weights * x) / maximum(sum(weights), 1)},
                       {"means", mean(weights * x) / (mean(weights) + 1e-30)},
                       {"none", absoluteError(y, x, {0 * weights, LossReduction::MeanByWeight})}}});
  for (const auto& [name, value] : expected) {
    CAPTURE(name);
    CHECK(
        near(doubles({history[name][0], history["validation/" + name][0]}), doubles({value, value}), 1e-14));
  }
}

TEST_CASE("fit refuses bad data and settings before its first step") {
  Mean model;
  const auto refused = [&](const Arrays& data, TrainingConfig config, const std::string& text) {
    config.loss = model.config.loss;
    return refuses([&] { fit(model.sd, data, config); }, text);
  };
  const Arrays data = {{"x", doubles({1, 2})}};
  CHECK(refused({}, {}, "the data has no array"));
  CHECK(refused({{"x", doubles({})}}, {}, "has 0 examples"));
  CHECK(refused({{"x", doubles({1})}, {"y", doubles({1, 2})}}, {}, R"("y" has 2 examples, but "x" has 1)"));
  CHECK(refused({{"x", NDArray::scalar(1.0)}}, {}, "no axis of examples"));
  CHECK(refused({{"x", NDArray::zeros({2})}}, {},
                R"(placeholder "x" takes Float64 [-1], but is fed Float32 [2])"));
  CHECK(refused(data, {.batchSize = 0}, "batchSize must be at least 1"));
  CHECK(refused(data, {.dropLast = true}, "2 examples make no batch of 32"));
  CHECK(refused(data, {.feeds = data}, "both in the data and among the feeds"));
  CHECK(refused(data, {.validation = {{"z", doubles({1})}}},
                R"(validation: compile: no variable is named "z")"));
  CHECK(refused(data, {.metrics = {{"loss", model.x}}}, R"(cannot be named "loss")"));
  CHECK(refused(data, {.listeners = {nullptr}}, "a listener is null"));
  CHECK(refused(data, {.listeners = {earlyStopping()}}, R"(no curve "validation/loss", but only ["loss"])"));
  CHECK(refuses([&] { fit(model.sd, data, {}); }, "there is no loss"));
  CHECK(refuses([] { earlyStopping({.monitor = "accuracy"}); }, "set maximize"));
  CHECK(model.value() == 0);
}

TEST_CASE("fit adds only the updater's states to the graph, and keeps what a listener adds") {
  Mean model;
  const std::size_t before = model.sd.variables().size();
  model.config.updater = Adam{};
  for (int i = 0; i < 3; ++i) model.train({1, 2});
  CHECK(refuses([&] { model.train({notANumber}); }, "NaN"));
  CHECK(model.sd.variables().size() == before + 3);
  CHECK(model.sd.getVariable("w/adam/step").getArr().item<std::int64_t>() == 3);

  SDVariable doubled;
  model.config.listeners = {afterEachEpoch([&](Training&) { doubled = 2 * model.w; })};
  model.train({1, 2});
  CHECK(doubled.eval().item<double>() == 2 * model.value());
}

TEST_CASE("listeners hear of each event in order") {
  struct Recorder final : TrainingListener {
    void onStart(Training& /*run*/) override { log << "start"; }
    void onStep(Training& run) override {
      log << ' ' << run.epochsDone() << '.' << run.batchesDone() << '/' << run.batchCount() << '='
          << run.loss();
      if (run.stepsDone() == 3) run.stop();
    }
    void onEpoch(Training& run) override {
      log << " epoch " << run.epochsDone() << '/' << run.epochCount() << '=' << run.meanLoss();
    }
    void onStop(Training& /*run*/) override { log << " stop"; }
    void onEnd(Training& /*run*/) override { log << " end"; }
    std::ostringstream log;
  };
  const auto recorder = std::make_shared<Recorder>();
  std::ostringstream printed;
  Mean model;
  model.config.epochs = 5;
  model.config.listeners = {recorder, progressBar(printed)};
  CHECK(model.train({2, 2, 6, 6}).epochs() == 1);
  CHECK(recorder->log.str() == "start 0.1/2=2 0.2/2=8 epoch 1/5=5 1.1/2=8 stop end");
  CHECK(printed.str().starts_with("epoch 1/5  loss 5.000  "));
  CHECK(printed.str().ends_with(" s\nstopped in epoch 2, after batch 1 of 2\n"));
  CHECK(printed.str().find_first_of("\r\x1b") == std::string::npos);
}

TEST_CASE("early stopping waits out its patience, and goes back to the best weights") {
  // w is 8, 12, 14, 15 and 15.5 after each epoch, and is best at 12.
  const auto stopped = [](const EarlyStoppingOptions& options) {
    Mean model;
    model.config.updater = Sgd{0.5};
    model.config.epochs = 5;
    model.config.validation = {{"x", doubles({12})}};
    model.config.metrics = {{"w", model.w}};
    model.config.listeners = {earlyStopping(options)};
    const std::int64_t epochs = model.train({16}).epochs();
    return std::vector{static_cast<double>(epochs), model.value()};
  };
  CHECK(stopped({.patience = 2}) == std::vector<double>{4, 12});
  CHECK(stopped({.patience = 1, .restoreBest = false}) == std::vector<double>{3, 14});
  CHECK(stopped({.patience = 9}) == std::vector<double>{5, 12});
  CHECK(stopped({.monitor = "validation/w", .maximize = true, .patience = 1, .minDelta = 1.5}) ==
        std::vector<double>{4, 14});
}

TEST_CASE("predict pads batches of different widths if asked to") {
  struct Ragged : DataSource {
    std::int64_t size() const override { return 3; }
    Arrays read(const BatchRequest& request) override {
      return {{"x", NDArray::ones({1, request.examples[0] == 1 ? 2 : 1}, DataType::Float64)}};
    }
  } source;
  SameDiff sd;
  const SDVariable y = 2 * sd.placeHolder("x", DataType::Float64, {-1, -1});
  CHECK(equal(predict(y, source, {.batchSize = 1, .padWith = 9}), doubles({3, 2}, {2, 9, 2, 2, 2, 9})));
  CHECK(refuses([&] { predict(y, source, {.batchSize = 1}); }, "set padWith"));
}
