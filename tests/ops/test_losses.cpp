#include <cmath>
#include <numbers>

#include "support/support.hpp"

TEST_CASE("a loss is weighted and reduced as asked, and a weight of 0 excuses NaN") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2, 3, 4}));
  const SDVariable labels = sd.constant(doubles({0, 0, notANumber, 0}));
  const SDVariable weights = sd.state("weights", doubles({2, 1, 0, 3}));
  const auto loss = [&](LossReduction reduction) { return squaredError(x, labels, {weights, reduction}); };
  CHECK(gives(loss(LossReduction::None), doubles({2, 4, 0, 48})));
  CHECK(gives(loss(LossReduction::Sum), NDArray::scalar(54.0)));
  CHECK(gives(loss(LossReduction::Mean), NDArray::scalar(13.5)));
  CHECK(gives(loss(LossReduction::MeanByWeight), NDArray::scalar(9.0)));
  CHECK(gives(loss(LossReduction::MeanByNonzeroWeight), NDArray::scalar(18.0)));
  CHECK(gives(grad(loss(LossReduction::Sum), x), doubles({4, 4, 0, 24})));

  weights.setArray(doubles({0, 0, 0, 0}));
  CHECK(gives(loss(LossReduction::MeanByWeight), NDArray::scalar(0.0)));
  CHECK(gives(grad(loss(LossReduction::MeanByWeight), x), doubles({0, 0, 0, 0})));
}

TEST_CASE("labels and weights never stretch the losses") {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {3, 1});
  const SDVariable flat = sd.placeHolder("flat", DataType::Float32, {3});
  const SDVariable open = sd.placeHolder("open", DataType::Float32, {-1, -1});
  const Arrays feeds = {{"x", NDArray::zeros({3, 1})}, {"open", NDArray::zeros({1, 3})}};
  CHECK(refuses([&] { squaredError(x, flat); },
                R"(labels "flat" has shape [3], but must have that of "x", [3, 1])"));
  CHECK(refuses([&] { squaredError(x, x, {.weights = flat}); }, R"(weights "flat")"));
  CHECK(refuses([&] { absoluteError(x, open).eval(feeds); }, R"(labels "open")"));
  CHECK(refuses([&] { absoluteError(x, x, {.weights = open}).eval(feeds); }, "the weighted losses"));
  CHECK(refuses([&] { huberLoss(x, x, {.delta = 0}); }, "delta"));
}

TEST_CASE("losses are right at their limits") {
  SameDiff sd;
  const LossAttrs each{.reduction = LossReduction::None};
  const SDVariable logits = sd.var("logits", doubles({-infinity, -50, 0, 50, 800}));
  const SDVariable entropy = sigmoidCrossEntropy(logits, sd.constant(doubles({0, 0, 1, 1, 0})), each);
  const double tail = std::exp(-50);
  CHECK(gives(entropy, doubles({0, tail, std::numbers::ln2, tail, 800}), 1e-15));
  CHECK(gives(grad(entropy, logits), doubles({0, tail, -0.5, -tail, 1}), 1e-15));

  const SDVariable logs = sd.var("logs", doubles({-infinity, -1}));
  const SDVariable divergence = klDivergence(logs, sd.constant(doubles({0, 1})));
  CHECK(gives(divergence, NDArray::scalar(1.0)));
  CHECK(gives(grad(divergence, logs), doubles({0, -1})));

  const SDVariable rows = sd.var("rows", doubles({2, 2}, {0, 0, 0x1p600, 0}));
  const SDVariable angles = cosineLoss(rows, sd.constant(doubles({2, 2}, {1, 1, 0, 3})), each);
  CHECK(gives(angles, doubles({1, 1})));
  CHECK(gives(grad(angles, rows), doubles({2, 2}, {0, 0, 0, -0x1p-600})));

  const SDVariable scores = sd.var("scores", doubles({0, 0, 3, 0}));
  CHECK(gives(hingeLoss(scores + 0.5, sd.constant(doubles({0, -1, 1, notANumber})), each),
              doubles({1.5, 1.5, 0, notANumber})));
  CHECK(gives(
      grad(grad(huberLoss(scores, zerosLike(scores), {.reduction = LossReduction::Sum}), scores), scores),
      doubles({1, 1, 0, 1})));
}

TEST_CASE("a class number of weight 0 is never read") {
  SameDiff sd;
  const SDVariable logits = sd.var("logits", doubles({2, 2}, {0, 0, 0, 0}));
  const std::int64_t padding = GENERATE(-100, 2);
  const SDVariable labels = sd.state("labels", NDArray::of<std::int64_t>({2}, {1, padding}));
  const SDVariable weights = sd.var("weights", doubles({1, 0}));
  const SDVariable loss = sparseSoftmaxCrossEntropy(logits, labels, {weights, LossReduction::MeanByWeight});
  CHECK(gives(loss, NDArray::scalar(std::numbers::ln2), 1e-15));
  CHECK(gives(grad(loss, logits), doubles({2, 2}, {0.5, -0.5, 0, 0}), 1e-15));
  const SDVariable total = sparseSoftmaxCrossEntropy(logits, labels, {weights, LossReduction::Sum});
  CHECK(gives(grad(total, weights), doubles({std::numbers::ln2, 0}), 1e-15));
  const SDVariable right = accuracy(logits + sd.constant(doubles({0, 1})), labels, {weights});
  CHECK(gives(right, NDArray::scalar(1.0)));

  weights.setArray(doubles({1, 0.5}));
  for (const SDVariable& y : {loss, grad(loss, logits), right, accuracy(logits, labels)})
    CHECK(refuses([&] { y.eval(); }, R"(labels "labels" has )" + std::to_string(padding)));
}

TEST_CASE("nothing in a row of weight 0 reaches a loss or its gradient") {
  const double bad = GENERATE(notANumber, infinity, -infinity);
  const bool inLabels = GENERATE(false, true);
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({2, 2}, {0.5, -1, 2, 1}));
  const SDVariable y = sd.state("y", doubles({2, 2}, {0.25, 0.75, 1, 0}));
  const LossAttrs rows{sd.constant(doubles({1, 0})), LossReduction::MeanByWeight};
  const LossAttrs elements{expandDims(rows.weights, 1), rows.reduction};
  SDVariables results;
  for (const SDVariable& loss :
       {squaredError(x, y, elements), absoluteError(x, y, elements), huberLoss(x, y, {elements.weights}),
        hingeLoss(x, y, elements), sigmoidCrossEntropy(x, y, elements), softmaxCrossEntropy(x, y, rows),
        sparseSoftmaxCrossEntropy(x, sd.constant(NDArray::of<int>({2}, {0, 1})), rows),
        klDivergence(x, y, rows), cosineLoss(x, y, rows)}) {
    results.insert(results.end(), {loss, grad(loss, x)});
  }
  const std::vector<NDArray> clean = evaluateReference(results);
  (inLabels ? y : x)
      .setArray(inLabels ? doubles({2, 2}, {0.25, 0.75, bad, 0}) : doubles({2, 2}, {0.5, -1, bad, 1}));
  for (std::size_t i = 0; i < results.size(); ++i) {
    CAPTURE(bad, inLabels, i);
    CHECK(gives(results[i], clean[i], 1e-14));
  }
}

TEST_CASE("a row with the ignored label is not read, and counts in no mean") {
  SameDiff sd;
  const SDVariable logits = sd.var("logits", doubles({3, 2}, {0, 0, notANumber, 1, 0, 0}));
  const NDArray labels = NDArray::of({3}, {0, -100, 1});
  const SDVariable weights = sd.constant(doubles({1, 5, 3}));
  const auto lossBy = [&](LossReduction reduction) {
    return sparseSoftmaxCrossEntropy(logits, labels,
                                     {.weights = weights, .reduction = reduction, .ignoredLabel = -100}) /
           std::log(2);
  };
  CHECK(gives(lossBy(LossReduction::None), doubles({1, 0, 3}), 1e-15));
  CHECK(gives(lossBy(LossReduction::Mean), NDArray::scalar(2.0), 1e-15));
  CHECK(gives(lossBy(LossReduction::MeanByWeight), NDArray::scalar(1.0), 1e-15));
  CHECK(gives(lossBy(LossReduction::MeanByNonzeroWeight), NDArray::scalar(2.0), 1e-15));
  CHECK(gives(grad(lossBy(LossReduction::Mean), logits)[1], doubles({0, 0})));
  CHECK(gives(sparseSoftmaxCrossEntropy(logits, labels * 0, {.ignoredLabel = 0}), NDArray::scalar(0.0)));
}

TEST_CASE("a loss refuses an option that it would not heed") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({1, 2}));
  CHECK(refuses([&] { squaredError(x, x, {.labelSmoothing = 0.1}); }, "for the cross-entropies alone"));
  CHECK(refuses([&] { softmaxCrossEntropy(x, x, {.labelSmoothing = 2}); }, "from 0 to 1"));
  CHECK(refuses([&] { sigmoidCrossEntropy(x, x, {.ignoredLabel = 0}); }, "sparseSoftmaxCrossEntropy alone"));
  CHECK(refuses([&] { weightedCrossEntropy(x, x, doubles({2, 1}, {1, 2})); }, "must broadcast"));
}
