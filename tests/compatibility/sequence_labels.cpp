// Labels each token of a sequence by whether it repeats the one two places back, with a GRU over a custom
// delay op. The tokens decide the labels, so the saved model must get longer, unseen sequences right.
#include <algorithm>
#include <cstdint>
#include <iostream>
#include <memory>
#include <random>
#include <span>
#include <string_view>
#include <vector>

#include <dodiff/dodiff.hpp>

using namespace dodiff;

namespace {

constexpr std::int64_t symbols = 3, lag = 2;

// Moves x [batch, steps, features] later by so many steps, and fills the gap with zeros.
class Delay : public DifferentialFunction {
 public:
  Delay(const SDVariable& x, std::int64_t steps) : DifferentialFunction({x}), steps_(steps) {}
  std::string_view opName() const override { return "delay"; }
  Attributes attributes() const override { return {{"steps", steps_}}; }

  std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const override {
    if (inputs[0].shape.rank() != 3 || inputs[0].dataType != DataType::Float32)
      throw Error("x must be Float32, of rank 3");
    return {inputs[0]};
  }

  void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const override {
    const std::int64_t row = inputs[0].shape()[1] * inputs[0].shape()[2],
                       shift = steps_ * inputs[0].shape()[2];
    const auto x = inputs[0].values<float>();
    const auto y = outputs[0].values<float>();
    for (std::int64_t i = 0; i < std::ssize(y); ++i) {
      const std::int64_t from = i % row - shift;
      y[i] = from >= 0 && from < row ? x[i - shift] : 0;
    }
  }

  SDVariables doDiff(const SDVariables& gradients) const override {
    return {arg().sameDiff().addOp<Delay>(gradients[0], -steps_).outputVariable()};
  }

 private:
  std::int64_t steps_;
};

// Example i has `shortest + i % 5` tokens. A batch is padded to its longest, with a weight of 0.
class Sequences : public DataSource {
 public:
  Sequences(std::int64_t count, std::int64_t shortest) : count_(count), shortest_(shortest) {}
  std::int64_t size() const override { return count_; }

  Arrays read(const BatchRequest& request) override {
    std::vector<std::int64_t> lengths;
    for (const std::int64_t example : request.examples) lengths.push_back(shortest_ + example % 5);
    const Shape shape = {lengths.size(), std::ranges::max(lengths)};
    std::vector<std::int64_t> tokens(shape.elementCount()), labels(tokens.size());
    std::vector<float> weights(tokens.size());
    for (std::int64_t row = 0; row < shape[0]; ++row) {
      std::mt19937_64 engine(shortest_ * count_ + request.examples[row]);
      for (std::int64_t step = 0, i = row * shape[1]; step < lengths[row]; ++step, ++i) {
        tokens[i] = static_cast<std::int64_t>(engine() % symbols);
        labels[i] = step >= lag && tokens[i] == tokens[i - lag] ? 1 : 0;
        weights[i] = 1;
      }
    }
    return {{"tokens", NDArray::of(shape, tokens)},
            {"labels", NDArray::of(shape, labels)},
            {"weights", NDArray::of(shape, weights)},
            {"lengths", NDArray::of({shape[0]}, lengths)}};
  }

 private:
  std::int64_t count_, shortest_;
};

struct StopWhenLearned : TrainingListener {
  void onEpoch(Training& training) override {
    if (training.history()["validation/loss"].back() < 1e-3) training.stop();
  }
  void onStop(Training& /*training*/) override { stopped = true; }
  bool stopped = false;
};

}  // namespace

int main() {
  SameDiff sd({.seed = 1});
  auto tokens = sd.placeHolder("tokens", DataType::Int64, {-1, -1});
  auto labels = sd.placeHolder("labels", DataType::Int64, {-1, -1});
  auto weights = sd.placeHolder("weights", DataType::Float32, {-1, -1});
  auto lengths = sd.placeHolder("lengths", DataType::Int64, {-1});
  auto x = layers::embedding(tokens, "embedding", symbols, 4, {.initializer = initializers::normal(1)});
  auto delayed = sd.addOp<Delay>(x, lag).outputVariable();
  auto hidden = layers::gru(concat({x, delayed}, -1), "gru", 16, {.lengths = lengths}).outputs;
  auto logits = layers::dense(hidden, "out", 2).rename("logits");
  auto loss = sparseSoftmaxCrossEntropy(logits, labels,
                                        {.weights = weights, .reduction = LossReduction::MeanByWeight});

  Sequences training(512, 6), validation(64, 8), test(100, 12);
  const auto listener = std::make_shared<StopWhenLearned>();
  const History history = fit(
      sd, training,
      {.loss = loss, .updater = Adam{0.03}, .epochs = 50, .validation = validation, .listeners = {listener}});
  save(sd, "sequence_labels.safetensors");

  OpRegistry ownOps;
  ownOps.add("delay", [](const SDVariables& args, const Attributes& attributes) {
    return std::make_unique<Delay>(args.at(0), attributeOf<std::int64_t>(attributes, "steps"));
  });
  const SameDiff loaded = load("sequence_labels.safetensors", ownOps);
  const SDVariable truth = where(loaded.getVariable("weights") > 0, loaded.getVariable("labels"), -1);
  const Evaluation scores =
      evaluateClasses(predict(loaded.getVariable("logits"), test, {.batchSize = 3, .padWith = 0}),
                      predict(truth, test, {.batchSize = 3, .padWith = -1}),
                      {.classNames = {"new", "repeat"}, .ignoredLabel = -1});
  const Report gradient =
      checkGradients(delayed, {{"tokens", NDArray::of<std::int64_t>({1, 4}, {0, 1, 2, 1})}});
  std::cout << history.epochs() << " epochs\n" << scores << gradient << '\n';
  return listener->stopped && gradient && scores.accuracy > 0.99 ? 0 : 1;
}
