// The snippets of docs/training.md and docs/files.md. It writes its files into the working folder.

#include <csignal>
#include <iostream>

#include <dodiff/dodiff.hpp>

using namespace dodiff;

namespace {

volatile std::sig_atomic_t interrupted = 0;

/// Points, and whether each lies outside the unit circle.
Arrays circle() {
  const NDArray points = NDArray::normal({1000, 2}, 1, 0);
  return {{"x", points}, {"y", (sum(points * points, 1) > 1).castTo(DataType::Int64)}};
}

/// For ids [batch, tokens], of which 0 is padding.
SDVariable encoded(const SDVariable& ids) {
  auto lengths = sum(cast(ids != 0, DataType::Int64), 1);
  auto words = layers::embedding(ids, "words", 1000, 16);
  auto read = layers::stackedLstm(words, "lstm", 8, {.layers = 2, .bidirectional = true, .lengths = lengths});
  auto isWord = expandDims(expandDims(ids != 0, 1), 1);
  return layers::transformerBlock(read.outputs, "block", /*heads=*/4, {.mask = isWord, .dropout = 0.1});
}

}  // namespace

int main() {
  SameDiff text;
  std::cout << encoded(text.placeHolder("ids", DataType::Int64, {-1, -1})) << '\n';

  const Arrays data = circle();
  std::filesystem::remove("run.safetensors");

  SameDiff sd({.seed = 1});
  auto x = sd.placeHolder("x", DataType::Float32, {-1, 2});
  auto y = sd.placeHolder("y", DataType::Int64, {-1});
  auto hidden = relu(layers::dense(x, "hidden", 32, {.initializer = initializers::heNormal()}));
  auto logits = layers::dense(dropout(hidden, 0.1), "out", 2).rename("logits");

  const auto [training, validation] = splitData(data, 0.2);
  TrainingConfig config = {.loss = sparseSoftmaxCrossEntropy(logits, y),
                           .updater = AdamW{.learningRate = 0.02, .schedule = warmUp(50, cosineDecay(450))},
                           .minimize = {.clipNorm = 1},
                           .epochs = 20,
                           .validation = validation,
                           .metrics = {{"accuracy", accuracy(logits, y)}},
                           .listeners = {progressBar(), earlyStopping(), checkpoints("run.safetensors")}};

  std::signal(SIGINT, [](int) { interrupted = 1; });
  config.listeners.push_back(afterEachStep([](Training& run) {
    if (interrupted != 0) run.stop();
  }));

  const History history = fit(sd, training, config);
  saveHistory(history, "history.svg");
  const Evaluation scores = evaluateClasses(predict(logits, validation), validation.at("y"));
  std::cout << scores;

  save(sd, "model.safetensors");
  SameDiff loaded = load("model.safetensors");
  const NDArray again = predict(loaded.getVariable("logits"), validation);

  saveArrays(getWeights(sd), "weights.npz");
  loadWeights(loaded, "weights.npz");
  const bool isSame = allClose(again, predict(logits, validation), {0, 0}).passed();

  SameDiff tuned = load("model.safetensors");
  for (const char* name : {"hidden/w", "hidden/b"}) tuned.convertToConstant(tuned.getVariable(name));
  fit(tuned, training,
      {.loss = sparseSoftmaxCrossEntropy(tuned.getVariable("logits"), tuned.getVariable("y")),
       .updater = Adam{.schedule = cosineDecay(25)},
       .training = false});

  const SDVariable w = sd.getVariable("out/w");
  const SDVariable average = sd.state("out/average", w.getArr());
  fit(sd, training,
      {.loss = config.loss,
       .minimize = {.groups = {{.variables = {sd.getVariable("hidden/w")}, .learningRate = 1e-4}}},
       .epochs = 10,
       .validation = validation,
       .listeners = {reduceOnPlateau({.factor = 0.5})},
       .updates = {{average, 0.99 * average + 0.01 * w}},
       .accumulate = 4});
  const NDArray smoothed = predict(substitute({logits}, {{w, average}})[0], validation);

  return evaluateClasses(smoothed, validation.at("y")).accuracy > 0.95 && scores.accuracy > 0.95 && isSame
             ? 0
             : 1;
}
