#include <cmath>

#include "support/support.hpp"

TEST_CASE("softmax normalises along an axis, whatever the logits' size") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({2, 2}, {0, std::log(3), 1000, 1000}));
  CHECK(gives(softmax(x), doubles({2, 2}, {0.25, 0.75, 0.5, 0.5}), 1e-15));
  CHECK(gives(softmax(x, 0), doubles({2, 2}, {0, 0, 1, 1})));
  CHECK(gives(logSoftmax(x), doubles({2, 2}, {std::log(0.25), std::log(0.75), std::log(0.5), std::log(0.5)}),
              1e-15));
  CHECK(gives(logSoftmax(sd.var("confident", doubles({0, -50}))), doubles({-std::exp(-50), -50}), 1e-15));
}

TEST_CASE("softmax accepts -inf, and lets NaN through") {
  SameDiff sd;
  const SDVariable x = sd.var("x", doubles({2, 3}, {-infinity, -infinity, -infinity, 0, -infinity, 0}));
  const SDVariable upstream = sd.constant(doubles({2, 3}, {1, 2, 3, 4, 0, 8}));
  CHECK(gives(softmax(x), doubles({2, 3}, {0, 0, 0, 0.5, 0, 0.5})));
  CHECK(gives(logSoftmax(x),
              doubles({2, 3}, {-infinity, -infinity, -infinity, std::log(0.5), -infinity, std::log(0.5)}),
              1e-15));
  CHECK(gives(vjp(softmax(x), x, upstream), doubles({2, 3}, {0, 0, 0, -1, 0, 1})));
  CHECK(gives(vjp(logSoftmax(x), x, upstream), doubles({2, 3}, {0, 0, 0, -2, 0, 2}), 1e-15));

  const SDVariable spoiled = sd.var("spoiled", doubles({2, 2}, {notANumber, 1, 1, notANumber}));
  CHECK(gives(softmax(spoiled), doubles({2, 2}, std::vector(4, notANumber))));
  CHECK(gives(logSoftmax(spoiled), doubles({2, 2}, std::vector(4, notANumber))));
}

TEST_CASE("cross-entropy is the mean over rows, by class numbers or by probabilities") {
  SameDiff sd;
  const SDVariable logits = sd.var("logits", doubles({2, 3}, {0, std::log(3), -infinity, 5, 5, 5}));
  const SDVariable numbers = sd.constant(NDArray::of<int>({2}, {1, 2}));
  const SDVariable probabilities = sd.constant(doubles({2, 3}, {0, 1, 0, 0, 0, 1}));
  for (const SDVariable& loss :
       {sparseSoftmaxCrossEntropy(logits, numbers), softmaxCrossEntropy(logits, probabilities)}) {
    CHECK(gives(loss, NDArray::scalar(std::log(2)), 1e-15));  // (log 4/3 + log 3) / 2
    CHECK(gives(grad(loss, logits), doubles({2, 3}, {0.125, -0.125, 0, 1.0 / 6, 1.0 / 6, -1.0 / 3}), 1e-14));
  }
  CHECK(refuses([&] { softmaxCrossEntropy(logits, numbers); },
                "sparseSoftmaxCrossEntropy takes class numbers"));
  CHECK(refuses([&] { sparseSoftmaxCrossEntropy(logits, probabilities); }, "is Float64, but must be"));
  CHECK(refuses([&] { sparseSoftmaxCrossEntropy(logits, expandDims(numbers, 1)); }, "in shape [2]"));
}

TEST_CASE("a label out of range names its row, and trains nothing") {
  Classifier model(5, 4);
  const std::int64_t label = GENERATE(-1, 10);
  model.feeds.at("y").values<std::int64_t>()[3] = label;
  const std::vector<NDArray> before = evaluateReference(model.weights);
  Plan plan = model.sd.compile({.feeds = model.feeds, .updates = minimize(model.loss, Adam{})});
  CHECK(refuses([&] { plan.run(); },
                R"(labels "y" has )" + std::to_string(label) + " in row 3, but the 10 classes"));
  for (std::size_t i = 0; i < before.size(); ++i) CHECK(equal(model.weights[i].getArr(), before[i]));
  CHECK(model.sd.getVariable("fc0/w/adam/step").getArr().item<std::int64_t>() == 0);
}

TEST_CASE("a confident prediction's gradient keeps its relative accuracy") {
  SameDiff sd;
  const SDVariable logits = sd.var("logits", doubles({50, 0}));
  const SDVariable loss = sparseSoftmaxCrossEntropy(logits, sd.constant(NDArray::scalar(0)));
  CHECK(gives(grad(loss, logits), doubles({-std::exp(-50), std::exp(-50)}), 1e-15));
}

TEST_CASE("labels of another shape are refused once fed, even if they are as many") {
  SameDiff sd;
  const SDVariable loss = softmaxCrossEntropy(sd.var("logits", NDArray::zeros({2, 3})),
                                              sd.placeHolder("y", DataType::Float32, {-1, -1}));
  CHECK(refuses([&] { loss.eval({{"y", NDArray::zeros({3, 2})}}); },
                R"(labels "y" has shape [3, 2], but "logits" has shape [2, 3])"));
}
