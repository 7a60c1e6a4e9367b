// Quantisation-aware training on Fashion-MNIST. Weights and activations are rounded to 8 bits in training, in
// ranges that are learned. The deployed network ends in QuantizedMaxPool, whose codes are the class scores.

#include "command_line.hpp"
#include "fashion_data.hpp"

using namespace dodiff;

namespace {

struct Rounded {
  SDVariable values, low, high;
};

Rounded rounded(const SDVariable& x, const std::string& name, float low, float high) {
  SameDiff& sd = x.sameDiff();
  Rounded result = {
      {}, sd.var(name + "/low", NDArray::scalar(low)), sd.var(name + "/high", NDArray::scalar(high))};
  result.values = fakeQuantWithMinMaxVars(x, result.low, result.high);
  return result;
}

SDVariable roundedConv(const SDVariable& x, const std::string& name, std::int64_t window,
                       std::int64_t filters) {
  SameDiff& sd = x.sameDiff();
  const NameScope scope = sd.withNameScope(name);
  const SDVariable w =
      initializedVar(sd, "w", {window, window, x.shape()[3], filters}, initializers::heUniform());
  const SDVariable reach = stopGradient(max(abs(w)));
  return biasAdd(conv2d(x, fakeQuantWithMinMaxVars(w, -reach, reach)),
                 sd.var("b", NDArray::zeros({filters})));
}

void run(const Options& options) {
  SameDiff sd;
  auto x = cast(sd.placeHolder("images", DataType::UInt8, {-1, 28, 28, 1}), DataType::Float32) / 255;
  auto labels = sd.placeHolder("labels", DataType::UInt8, {-1});
  x = rounded(relu(maxPool2d(roundedConv(x, "conv1", 3, 16), {2})), "out1", 0, 4).values;  // 13 by 13
  x = rounded(relu(maxPool2d(roundedConv(x, "conv2", 2, 32), {2})), "out2", 0, 6).values;  // 6 by 6
  const Rounded scores = rounded(roundedConv(x, "conv3", 5, 10), "out3", -16, 16);         // 2 by 2

  // Codes have no gradient, so training pools the real numbers that they stand for.
  auto logits = reshape(maxPool2d(scores.values, {2}), {-1, 10});
  const Arrays training = loadFashion(options.at("data"), "train", options.number("examples"));
  const std::int64_t steps = options.number("epochs") * training.at("labels").elementCount() / 32 + 1;
  fit(sd, training,
      {.loss = sparseSoftmaxCrossEntropy(logits, labels),
       .updater = Adam{.learningRate = 3e-3, .schedule = cosineDecay(steps)},
       .epochs = options.number("epochs"),
       .listeners = {progressBar()}});

  const auto [low, high] = nudgedRange(scores.low, scores.high);
  const Quantized codes = quantize(scores.values, low, high, DataType::UInt8);
  const Quantized pooled = quantizedMaxPool(codes.output, codes.minOutput, codes.maxOutput, {1, 2, 2, 1},
                                            {1, 2, 2, 1}, Padding::Valid);
  auto deployed = reshape(pooled.output, {-1, 10});

  const Arrays test = loadFashion(options.at("data"), "t10k");
  printAccuracy("test accuracy as trained", logits, test);
  printAccuracy("test accuracy of the codes", deployed, test);
  if (!allClose(predict(argmax(deployed, 1), test), predict(argmax(logits, 1), test)))
    throw Error("the codes do not predict what the trained network does");
  std::cout << "both predict the same classes\n";
}

}  // namespace

int main(int argc, char** argv) {
  return runWith(argc, argv, {{"data", fashionFolder}, {"examples", "60000"}, {"epochs", "4"}}, run);
}
