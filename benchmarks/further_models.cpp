// Models unlike those of models.cpp, in odd sizes: they show whether its speed carries over to other graphs.

#include <cmath>
#include <numbers>

#include "layers.hpp"

namespace bench {
namespace {

using namespace dodiff;

Plan gruTagger(Model& model) {
  constexpr std::int64_t vocabulary = 1500;
  constexpr std::int64_t hidden = 75;
  constexpr std::int64_t tags = 17;
  const SDVariable embeddings = model.var(model.normal({vocabulary, 50}));
  const RecurrentWeights weights{rearranged(model, model.normal({3 * hidden, 50}, 0.1), {1, 0}),
                                 rearranged(model, model.normal({3 * hidden, hidden}, 0.1), {1, 0}),
                                 model.var(model.normal({3 * hidden}, 0.1)),
                                 model.var(model.normal({3 * hidden}, 0.1))};
  const Dense head = denseLayers(model, {hidden, tags}).front();
  const SDVariable states = gru(gather(embeddings, labels(model, {23, 19}, vocabulary)), weights).outputs;
  return model.trainingStep(sparseSoftmaxCrossEntropy(head(states), labels(model, {23, 19}, tags)));
}

Plan vae(Model& model) {
  constexpr std::int64_t batch = 75;
  constexpr std::int64_t latent = 10;
  const auto encoder = denseLayers(model, {560, 200, 2 * latent});
  const auto decoder = denseLayers(model, {latent, 200, 560});
  const SDVariable pixels = model.feed(model.integers({batch, 560}, 2, DataType::Float32));
  const SDVariable noise = model.feed(model.normal({batch, latent}));

  const SDVariables posterior = split(encoder[1](relu(encoder[0](pixels))), {latent, latent}, 1);
  const SDVariable& center = posterior[0];
  const SDVariable& logVariance = posterior[1];
  const SDVariable logits = decoder[1](relu(decoder[0](center + exp(0.5 * logVariance) * noise)));
  const SDVariable reconstruction = sigmoidCrossEntropy(logits, pixels, {.reduction = LossReduction::Sum});
  const SDVariable divergence = 0.5 * sum(square(center) + exp(logVariance) - logVariance - 1);
  return model.trainingStep((reconstruction + divergence) / batch);
}

/// A convolution that is padded by half its window, then batch norm.
auto normedConvolution(Model& model, std::int64_t inputs, std::int64_t outputs, int window, int stride = 1) {
  const NDArray initial = model.normal({outputs, inputs, window, window}, 0.1);
  const SDVariable filter = rearranged(model, initial, {2, 3, 1, 0});
  const SDVariable gain = model.var(model.normal({outputs}));
  const SDVariable bias = model.var(model.normal({outputs}));
  const SDVariable runningMean = model.state(NDArray::zeros({outputs}));
  const SDVariable runningVariance = model.state(NDArray::ones({outputs}));
  const ConvAttrs attrs{.strides = {stride}, .pads = {{window / 2, window / 2}}};
  return [=](const SDVariable& x) {
    return batchNorm(conv2d(x, filter, attrs), gain, bias, runningMean, runningVariance);
  };
}

Plan resnet(Model& model) {
  constexpr std::int64_t batch = 12;
  const auto stem = normedConvolution(model, 3, 12, 3);
  const auto first = normedConvolution(model, 12, 12, 3);
  const auto second = normedConvolution(model, 12, 12, 3);
  const auto strided = normedConvolution(model, 12, 24, 3, 2);
  const auto last = normedConvolution(model, 24, 24, 3);
  const auto shortcut = normedConvolution(model, 12, 24, 1, 2);
  const Dense head = denseLayers(model, {3 * 3 * 24, 10}).front();

  SDVariable x = relu(stem(model.feed(model.normal({batch, 30, 30, 3}))));
  x = relu(x + second(relu(first(x))));
  x = relu(shortcut(x) + last(relu(strided(x))));
  const SDVariable logits = head(reshape(avgPool2d(x, {5}), {batch, -1}));
  return model.trainingStep(sparseSoftmaxCrossEntropy(logits, labels(model, {batch}, 10)));
}

Plan factorization(Model& model) {
  constexpr std::int64_t users = 943;
  constexpr std::int64_t items = 1682;
  constexpr std::int64_t batch = 1000;
  const SDVariable userFactors = model.var(model.normal({users, 20}, 0.3));
  const SDVariable itemFactors = model.var(model.normal({items, 20}, 0.3));
  const SDVariable userBiases = model.var(model.normal({users}, 0.1));
  const SDVariable itemBiases = model.var(model.normal({items}, 0.1));
  const SDVariable user = labels(model, {batch}, users);
  const SDVariable item = labels(model, {batch}, items);
  const SDVariable ratings = model.feed(model.normal({batch}));

  const SDVariable u = gather(userFactors, user);
  const SDVariable v = gather(itemFactors, item);
  const SDVariable predicted = sum(u * v, 1) + gather(userBiases, user) + gather(itemBiases, item);
  return model.trainingStep(squaredError(predicted, ratings) + 0.1 * mean(square(u) + square(v)));
}

Plan gaussianMixture(Model& model) {
  constexpr DataType type = DataType::Float64;
  constexpr std::int64_t components = 7;
  constexpr std::int64_t dimensions = 3;
  const SDVariable logits = model.var(model.normal({components}, 1, type));
  const SDVariable means = model.var(model.normal({components, dimensions}, 1, type));
  const SDVariable logScales = model.var(model.normal({components, dimensions}, 0.3, type));
  const SDVariable points = model.feed(model.normal({1500, dimensions}, 1, type));

  const SDVariable z = (expandDims(points, 1) - means) * exp(-logScales);
  const SDVariable logWeights =
      logSoftmax(logits) - sum(logScales, 1) - 0.5 * dimensions * std::log(2 * std::numbers::pi);
  const SDVariable logLikelihood = sum(logSumExp(logWeights - 0.5 * sum(square(z), 2), 1));
  return model.withGradients(logLikelihood, {logits, means, logScales});
}

Plan neuralOde(Model& model) {
  constexpr std::int64_t steps = 15;
  constexpr double h = 0.1;
  const auto layers = denseLayers(model, {3, 50, 3});
  const SDVariable start = model.feed(model.normal({45, 3}));
  const SDVariable observed = model.feed(model.normal({steps, 45, 3}));

  const auto slope = [&](const SDVariable& y) { return layers[1](tanh(layers[0](y))); };
  const auto rungeKutta = [&](const SDVariables& carry, const SDVariables&) {
    const SDVariable& y = carry[0];
    const SDVariable k1 = slope(y);
    const SDVariable k2 = slope(y + h / 2 * k1);
    const SDVariable k3 = slope(y + h / 2 * k2);
    const SDVariable k4 = slope(y + h * k3);
    const SDVariable next = y + h / 6 * (k1 + 2 * (k2 + k3) + k4);
    return Scanned{{next}, {next}};
  };
  const SDVariable trajectory = scan({start}, {}, rungeKutta, {.length = steps}).outputs[0];
  return model.trainingStep(squaredError(trajectory, observed));
}

Plan siren(Model& model) {
  const auto layers = denseLayers(model, {2, 60, 60, 60, 3});
  const SDVariable places = model.feed(model.normal({1089, 2}, 0.5));
  const SDVariable colors = layers[3](sin(layers[2](sin(layers[1](sin(30 * layers[0](places)))))));
  return model.trainingStep(squaredError(colors, model.feed(model.normal({1089, 3}))));
}

Plan wideMlp(Model& model) {
  const auto layers = denseLayers(model, {123, 300, 300, 100, 13});
  SDVariables gains, biases;
  for (const std::int64_t width : {300, 300, 100}) {
    gains.push_back(model.var(model.normal({width})));
    biases.push_back(model.var(model.normal({width})));
  }
  SDVariable x = model.feed(model.normal({500, 123}));
  for (std::size_t i = 0; i < gains.size(); ++i) x = gelu(layerNorm(layers[i](x), gains[i], biases[i]));
  return model.trainingStep(sparseSoftmaxCrossEntropy(layers.back()(x), labels(model, {500}, 13)));
}

Plan nBody(Model& model) {
  constexpr std::int64_t bodies = 301;
  constexpr double softening = 0.1;
  const SDVariable positions = model.var(model.normal({bodies, 3}));
  const SDVariable charges = model.feed(model.normal({bodies}));
  const SDVariable squaredDistances = sum(square(expandDims(positions, 1) - expandDims(positions, 0)), 2);
  const SDVariable energy = 0.5 * sum(expandDims(charges, 1) * charges * rsqrt(squaredDistances + softening));
  return model.withGradients(energy, {positions});
}

Plan onlineMlp(Model& model) {
  const auto layers = denseLayers(model, {67, 150, 90, 5});
  const SDVariable x = model.feed(model.normal({1, 67}));
  const SDVariable y = model.feed(model.normal({1, 5}));
  return model.trainingStep(huberLoss(layers[2](swish(layers[1](swish(layers[0](x))))), y));
}

}  // namespace

std::vector<Workload> furtherModels() {
  return {{"gru_tagger", gruTagger},
          {"vae", vae},
          {"resnet", resnet},
          {"factorization", factorization},
          {"gaussian_mixture", gaussianMixture},
          {"neural_ode", neuralOde},
          {"siren", siren},
          {"wide_mlp", wideMlp},
          {"n_body", nBody},
          {"online_mlp", onlineMlp}};
}

}  // namespace bench
