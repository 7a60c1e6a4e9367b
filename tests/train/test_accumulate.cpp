// accumulate, against the one batch that its parts make.

#include <cmath>
#include <numeric>
#include <set>

#include "op_table/table.hpp"
#include "support/files.hpp"
#include "train/split_models.hpp"

namespace {

std::function<void(TrainingConfig&)> inParts(std::int64_t count) {
  return [=](TrainingConfig& config) {
    config.batchSize /= count;
    config.accumulate = count;
  };
}

/// Example i is i + 1 numbers. A batch is padded to its longest, or to `least`.
struct Ragged final : DataSource {
  explicit Ragged(std::int64_t shortest) : least(shortest) {}

  std::int64_t size() const override { return 8; }
  Arrays read(const BatchRequest& request) override {
    sizes.push_back(std::ssize(request.examples));
    seeds.insert(request.seed);
    stepSeeds.insert(request.stepSeed);
    const std::int64_t longest = std::max(least, std::ranges::max(request.examples) + 1);
    std::vector<double> values;
    std::vector<std::int64_t> lengths;
    for (const std::int64_t example : request.examples) {
      lengths.push_back(example + 1);
      for (std::int64_t i = 0; i < 2 * longest; ++i)
        values.push_back(std::sin(static_cast<double>(7 * example + i)));
    }
    return {{"x", doubles({lengths.size(), longest, 2}, values)},
            {"lengths", NDArray::of({lengths.size()}, lengths)}};
  }

  std::int64_t least;
  std::vector<std::int64_t> sizes;
  std::set<std::uint64_t> seeds, stepSeeds;
};

/// One step on the row's op, with examples along the axis of each input that has this size. Each example has
/// a tag, by which its place in the result counts.
NDArray stepOn(const Row& row, const Samples& samples, std::int64_t size, std::int64_t parts) {
  SameDiff sd;
  const DataType type =
      std::ranges::count(row.types, DataType::Float64) != 0 ? DataType::Float64 : row.types.back();
  const SDVariable w = sd.var("w", doubles({1, 1}));
  const SDVariable tags = sd.placeHolder("tags", DataType::Float64, {-1});
  Arrays data = {{"tags", NDArray::normal({size}, 1, 5, DataType::Float64)}};
  SDVariables inputs;
  for (const Sample& sample : samples) {
    const NDArray array = sample.draw(type, 17 * inputs.size() + 1);
    const int axis = static_cast<int>(std::ranges::find(array.shape(), size) - array.shape().begin());
    SDVariable input = sd.constant(array);
    if (axis != array.shape().rank()) {
      std::vector<int> order(array.shape().rank());
      std::iota(order.begin(), order.end(), 0);
      std::swap(order[0], order[axis]);
      const std::string name = "input" + std::to_string(inputs.size());
      std::vector<std::int64_t> open = (data[name] = permute(array, order)).shape().toVector();
      open[0] = -1;
      input = permute(sd.placeHolder(name, array.dataType(), open), order);
    }
    inputs.push_back(isDifferentiable(input) ? input * cast(w[0], input.dataType()) : input);
  }
  SDVariable result = row.build(inputs);
  result = cast(result.dataType() >= DataType::Complex64 ? real(result) + imag(result) : result,
                DataType::Float64);
  const Shape shape = result.eval(data).shape();
  const int axis = static_cast<int>(std::ranges::find(shape, size) - shape.begin());
  if (axis != shape.rank() && result.shape()[axis] == -1) {
    SDVariable along = tags;
    for (int later = axis + 1; later < shape.rank(); ++later) along = expandDims(along, -1);
    result += along;
  }
  fit(sd, data,
      {.loss = sum(sin(result * w[1])),
       .updater = Sgd{1e-3},
       .batchSize = (size + parts - 1) / parts,
       .accumulate = parts});
  return w.getArr();
}

}  // namespace

TEST_CASE("accumulate takes the steps of the larger batch") {
  const std::int64_t parts = GENERATE(2, 12);
  for (const auto& [name, build] : splitModels()) {
    INFO(name << " in " << parts << " parts");
    CHECK(trainsAsWhole(build, inParts(parts)));
  }
}

TEST_CASE("accumulate is right for each op, whichever of its axes holds the examples") {
  int compared = 0;
  for (const Row& row : allRows()) {
    for (const Samples& samples : std::span(row.cases).first(std::min<std::size_t>(row.cases.size(), 3))) {
      if (samples.empty()) continue;
      for (const std::int64_t size : std::set(samples[0].shape.begin(), samples[0].shape.end())) {
        INFO(row.name << " on " << samples[0].shape << ", with examples along the axis of size " << size);
        NDArray whole;
        NDArray divided;
        Instance plain(row, row.types.back(), samples, Leaves::KnownSizes);
        if (size < 2 || size > 64 || plain.sd.hasVariable("dodiff/runs")) continue;
        if (!errorOf([&] { whole = stepOn(row, samples, size, 1); }).empty()) continue;
        const std::string error = errorOf([&] { divided = stepOn(row, samples, size, 2); });
        if (error.find("must take any number of examples") != std::string::npos) continue;
        CHECK((error.empty() ? near(divided, whole, 1e-6, 1e-6) : Report(false, error)));
        ++compared;
      }
    }
  }
  CHECK(compared > 500);
}

TEST_CASE("each part is read once, and may be padded to its own length") {
  const auto trained = [](Ragged& source, std::int64_t parts) {
    SameDiff sd;
    const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1, -1, 2});
    const SDVariable lengths = sd.placeHolder("lengths", DataType::Int64, {-1});
    const SDVariable places =
        initializedVar(sd, "places", {8, 2}, initializers::normal(1), DataType::Float64);
    SDVariable h =
        layers::transformerBlock(x + gather(places, positionsAlong(x, 1)), "block", 1, {.causal = true});
    h = layers::stackedGru(h, "gru", 2, {.bidirectional = true, .lengths = lengths}).outputs;
    const SDVariable within =
        cast(expandDims(positionsAlong(x, 1), 0) < expandDims(lengths, 1), DataType::Float64);
    const SDVariable loss = squaredError(sum(h, 2), sum(x, 2), {within, LossReduction::MeanByWeight});
    fit(sd, source, {.loss = loss, .updater = Sgd{0.1}, .batchSize = 4 / parts, .accumulate = parts});
    return getWeights(sd);
  };
  Ragged padded(8);
  Ragged ragged(0);
  const Arrays actual = trained(ragged, 2);
  for (const auto& [name, array] : trained(padded, 1)) CHECK(near(actual.at(name), array, 1e-10, 1e-12));
  CHECK(ragged.sizes == std::vector<std::int64_t>{2, 2, 2, 2});
  CHECK(ragged.seeds.size() == 4);
  CHECK(ragged.stepSeeds == padded.seeds);
}

TEST_CASE("ops that take each example alone, or only sum or compare them, join no parts") {
  // Parts of different lengths could not be joined.
  using Model = std::function<SDVariable(const SDVariable& x, const SDVariable& lengths)>;
  using In = const SDVariable&;
  const std::vector<std::pair<std::string, Model>> models = {
      {"ctcLoss", [](In x, In n) { return ctcLoss(x, expandDims(onesLike(n), 1), {.batchFirst = true}); }},
      {"reverseSequence", [](In x, In n) { return reverseSequence(x, n, 1, 0); }},
      {"gridSample", [](In x, In) { return gridSample(expandDims(x, 1), expandDims(x, 1)); }},
      {"gatherElements", [](In x, In n) { return gatherElements(x, splitAxis(n - 1, 0, {-1, 1, 1}), 1); }},
      {"vmap",
       [](In x, In n) {
         return vmap({x, n},
                     [](const SDVariables& each) { return SDVariables{gather(each[0], each[1] - 1)}; })[0];
       }},
      {"dropout", [](In x, In) { return dropout(reshape(permute(x, {1, 0, 2}), {-1, 2}), 0.5); }},
      {"extremes and norms", [](In x, In) { return logSumExp(x) + min(x) + standardDeviation(x); }},
      {"sizes",
       [](In x, In) {
         return sum(x, {1, 2}) * cast(positionsAlong(x, 0) + shapeOf(x)[0], DataType::Float64);
       }},
      {"norm layers",
       [](In x, In) {
         return layers::batchNorm(layers::groupNorm(layers::conv1d(x, "c", 2, 1), "g", 1), "b");
       }},
      {"sorting", [](In x, In) { return cumsum(sort(softmax(x), 1), 1); }},
      {"a sum of all the steps", [](In x, In) { return cumsum(reshape(x, {-1}), 0); }},
  };
  for (const auto& [name, model] : models) {
    SameDiff sd;
    const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1, -1, 2}) * sd.var("w", doubles({1, 2}));
    const SDVariable loss = mean(sin(model(x, sd.placeHolder("lengths", DataType::Int64, {-1}))));
    Ragged source(0);
    const std::string error =
        errorOf([&] { fit(sd, source, {.loss = loss, .batchSize = 2, .accumulate = 2}); });
    INFO(name << ": " << error);
    CHECK((name == models.back().first ? error.ends_with("pad the examples to one length") : error.empty()));
  }
}

TEST_CASE("sequences of one step in the first batch do not hide a merged axis") {
  struct Growing final : DataSource {
    std::int64_t size() const override { return 8; }
    Arrays read(const BatchRequest& request) override {
      const std::int64_t first = request.examples.front();
      return {{"x", NDArray::normal({8, first < 4 ? 1 : 3}, 1, 0, DataType::Float64)
                        .rows(first, request.examples.back() + 1)}};
    }
  };
  const auto trained = [](std::int64_t parts) {
    SameDiff sd;
    const SDVariable w = sd.var("w", NDArray::scalar(1.0));
    const SDVariable flat = reshape(transpose(sd.placeHolder("x", DataType::Float64, {-1, -1}) * w), {-1});
    Growing source;
    fit(sd, source,
        {.loss = sum(sin(cumsum(flat, 0))),
         .updater = Sgd{0.1},
         .batchSize = 4 / parts,
         .shuffle = false,
         .accumulate = parts});
    return w.getArr();
  };
  CHECK(near(trained(2), trained(1), 1e-12));
}

TEST_CASE("each part has its own dropout, but noise on the weights is that of the whole step") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float64, {-1, 400});
  const SDVariable w = sd.var("w", NDArray::zeros({400}, DataType::Float64));
  // With a mean in it, the loss takes several rounds, which must all draw alike.
  const SDVariable kept = dropout(x * (w + 1), 0.5);
  const Arrays ones = {{"x", NDArray::full({2, 400}, 1, DataType::Float64)}};
  fit(sd, ones, {.loss = sum(square(mean(kept, 0))), .updater = Sgd{0.5}, .batchSize = 1, .accumulate = 2});
  // An element that k parts keep has the gradient 2 k².
  std::map<double, int> counts;
  for (const double value : w.getArr().toVector<double>()) ++counts[value];
  CHECK(counts.size() == 3);
  CHECK(std::abs(counts[-1] - 200) < 40);
  CHECK(std::abs(counts[-4] - 100) < 35);

  const auto noisy = [](Study& s) {
    const SDVariable weights = s.weight("w", {5});
    const auto layer = [&](const SDVariables& h) {
      return SDVariables{sin(h[0] * (weights + randomNormal(weights)))};
    };
    SDVariables h = layer({s.input("x", {5})});
    h = rematerialize([&] { return layer(h); });
    h = scan(h, {}, [&](const SDVariables& carry, const SDVariables&) { return Scanned{layer(carry)}; },
             {.length = 2})
            .carry;
    s.config.loss = mean(h[0]);
  };
  CHECK(trainsAsWhole(noisy, inParts(3)));
}

TEST_CASE("an error or a NaN in a later part names its place, and changes nothing") {
  Study study(splitModels().at("batch norms"));
  inParts(3)(study.config);
  study.config.shuffle = false;
  const Arrays before = getWeights(study.sd);
  study.data.at("labels").values<std::int64_t>()[10] = 3;
  CHECK(refuses([&] { study.train(); }, "epoch 1, batch 1"));
  CHECK(refuses([&] { study.train(); }, "labels \"labels\" has 3"));
  CHECK(equal(getWeights(study.sd), before));

  Study root([](Study& s) { s.config.loss = mean(log(s.input("x", {}) + 9 * abs(s.weight("w", {})) + 5)); });
  inParts(3)(root.config);
  root.data.at("x").values<double>()[24] = -1e9;
  CHECK(refuses([&] { root.train(); }, "first made by op log"));
}

TEST_CASE("the op that makes a NaN is found behind a batch norm too") {
  Study study([](Study& s) { s.config.loss = mean(log(layers::batchNorm(s.input("x", {2}), "norm"))); });
  inParts(GENERATE(1, 2))(study.config);
  CHECK(refuses([&] { study.train(); }, "first made by op log"));
}

TEST_CASE("what cannot be divided is refused") {
  const auto refusal = [](const Study::Builder& build, const std::string& text) {
    Study study(build);
    inParts(2)(study.config);
    return refuses([&] { study.train(); }, text);
  };
  CHECK(
      refusal([](Study& s) { s.config.loss = sum(reshape(s.input("x", {2}), {12, 2}) * s.weight("w", {2})); },
              "must take any number of examples"));
  CHECK(refusal(
      [](Study& s) {
        s.data = s.validation = {{"x", NDArray::zeros({24})}};
        s.config.loss =
            sum(s.sd.placeHolder("x", DataType::Float32, {6}) * s.sd.var("w", NDArray::scalar(1.0F)));
      },
      "its first size must be -1"));

  SameDiff sd;
  const SDVariable loss = sum(
      square(mean(sd.placeHolder("x", DataType::Float64, {-1, -1, 2}), 0) * sd.var("w", doubles({1, 2}))));
  sd.placeHolder("lengths", DataType::Int64, {-1});
  Ragged source(0);
  CHECK(refuses([&] { fit(sd, source, {.loss = loss, .batchSize = 1, .accumulate = 2}); },
                "pad the examples to one length"));
  CHECK(refuses([&] { fit(sd, source, {.loss = loss, .accumulate = 0}); }, "accumulate must be at least 1"));
}

TEST_CASE("a model stays savable if a listener keeps the nodes of a divided step in it") {
  const Folder folder;
  Study study(splitModels().at("a root of a mean, and a penalty"));
  inParts(2)(study.config);
  study.config.listeners = {afterEachStep([&](Training&) { exp(study.config.loss); }),
                            checkpoints(folder / "run.safetensors")};
  study.train();
  CHECK(equal(getWeights(load(folder / "run.safetensors")), getWeights(study.sd)));
  study.config.listeners = {afterEachEpoch([](Training&) {})};
  CHECK(study.train().epochs() == 2);
}
