// Whole models: a training step with Adam, or a value with its gradients.

#include "layers.hpp"
#include "transformer.hpp"

namespace bench {
namespace {

using namespace dodiff;

Plan tinyMlp(Model& model) {
  const auto layers = denseLayers(model, {2, 16, 16, 1});
  const SDVariable x = model.feed(model.normal({32, 2}));
  const SDVariable y = model.feed(model.normal({32, 1}));
  return model.trainingStep(squaredError(layers[2](tanh(layers[1](tanh(layers[0](x))))), y));
}

Plan logistic(Model& model) {
  constexpr DataType type = DataType::Float64;
  const SDVariable w = model.var(model.normal({25}, 0.2, type));
  const SDVariable b = model.var(model.normal({1}, 1, type));
  const SDVariable z = matmul(model.feed(model.normal({1000, 25}, 1, type)), w) + b;
  const SDVariable y = model.feed(model.integers({1000}, 2, type));
  return model.withGradients(sum(softplus(z) - y * z) + 0.5 * sum(square(w)), {w, b});
}

Plan broadcastChain(Model& model) {
  const SDVariable x = model.var(model.normal({4096, 1024}));
  const SDVariable gain = model.var(model.normal({1024}));
  const SDVariable bias = model.var(model.normal({1024}));
  const SDVariable offset = model.var(model.normal({4096, 1}));
  return model.withGradients(sum(tanh(x * gain + bias) * sigmoid(x - offset)), {x, gain, bias, offset});
}

Plan fashionMlp(Model& model) {
  const auto layers = denseLayers(model, {784, 256, 128, 10});
  const SDVariable x = model.feed(model.normal({128, 784}));
  const SDVariable logits = layers[2](relu(layers[1](relu(layers[0](x)))));
  return model.trainingStep(sparseSoftmaxCrossEntropy(logits, labels(model, {128}, 10)));
}

Plan cnn(Model& model) {
  const auto convolution = [&](std::int64_t inputs, std::int64_t outputs, double stddev) {
    const SDVariable filter = rearranged(model, model.normal({outputs, inputs, 3, 3}, stddev), {2, 3, 1, 0});
    return [filter, bias = model.var(model.normal({outputs}))](const SDVariable& x) {
      return maxPool2d(relu(biasAdd(conv2d(x, filter, {.padding = Padding::Same}), bias)), {2});
    };
  };
  const auto first = convolution(1, 16, 0.3);
  const auto second = convolution(16, 32, 0.08);
  const auto layers = denseLayers(model, {7 * 7 * 32, 64, 10});
  const SDVariable features = reshape(second(first(model.feed(model.normal({64, 28, 28, 1})))), {64, -1});
  return model.trainingStep(
      sparseSoftmaxCrossEntropy(layers[1](relu(layers[0](features))), labels(model, {64}, 10)));
}

Plan gcn(Model& model) {
  constexpr std::int64_t nodes = 2708;
  const auto layers = denseLayers(model, {1433, 16, 7});
  const auto sparse = [&](std::int64_t columns, std::int64_t entries) {
    const SDVariable indices = model.constant(model.places(entries, nodes, columns));
    return [=, values = model.constant(model.normal({entries}, 0.3))](const SDVariable& dense) {
      return sparseTensorDenseMatMul(indices, values, {nodes, columns}, dense);
    };
  };
  const auto adjacency = sparse(nodes, 13264);
  const auto features = sparse(1433, 49216);
  const SDVariable hidden = relu(biasAdd(adjacency(features(layers[0].weights)), layers[0].bias));
  const SDVariable logits = biasAdd(adjacency(matmul(hidden, layers[1].weights)), layers[1].bias);
  return model.trainingStep(sparseSoftmaxCrossEntropy(logits, labels(model, {nodes}, 7)));
}

Plan pinn(Model& model) {
  const auto layers = denseLayers(model, {1, 32, 32, 32, 1});
  const SDVariable x = model.feed(model.normal({256, 1}));
  const SDVariable u = layers[3](tanh(layers[2](tanh(layers[1](tanh(layers[0](x)))))));
  return model.trainingStep(squaredError(grad(grad(u, x), x), model.feed(model.normal({256, 1}))));
}

Plan recurrent(Model& model) {
  const RecurrentWeights weights{rearranged(model, model.normal({512, 32}, 0.1), {1, 0}),
                                 rearranged(model, model.normal({512, 128}, 0.1), {1, 0}),
                                 model.var(model.normal({512}, 0.1))};
  const Dense head = denseLayers(model, {128, 10}).front();
  const SDVariable last = lstm(model.feed(model.normal({32, 32, 32})), weights).hidden;
  return model.trainingStep(sparseSoftmaxCrossEntropy(head(last), labels(model, {32}, 10)));
}

Plan transformer(Model& model) {
  const Transformer network(model);
  const SDVariable ids = labels(model, {Transformer::batch, Transformer::tokens}, Transformer::vocabulary);
  const SDVariable next = labels(model, {Transformer::batch * Transformer::tokens}, Transformer::vocabulary);
  return model.trainingStep(network.loss(ids, next));
}

}  // namespace

std::vector<Workload> models() {
  return {{"tiny_mlp", tinyMlp}, {"logistic", logistic}, {"broadcast_chain", broadcastChain},
          {"gcn", gcn},          {"pinn", pinn},         {"fashion_mlp", fashionMlp},
          {"cnn", cnn},          {"lstm", recurrent},    {"transformer", transformer}};
}

}  // namespace bench
