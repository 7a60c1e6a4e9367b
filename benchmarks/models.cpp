// Whole training steps: forward, backward and Adam.

#include <cmath>

#include "workload.hpp"

namespace bench {
namespace {

using namespace dodiff;

struct Dense {
  SDVariable operator()(const SDVariable& x) const { return biasAdd(matmul(x, weights), bias); }
  SDVariable weights, bias;
};

std::vector<Dense> denseLayers(Model& model, const std::vector<std::int64_t>& widths) {
  std::vector<Dense> layers;
  for (std::size_t i = 0; i + 1 < widths.size(); ++i) {
    const double stddev = 1 / std::sqrt(static_cast<double>(widths[i]));
    layers.push_back({model.var(model.normal({widths[i], widths[i + 1]}, stddev)),
                      model.var(model.normal({widths[i + 1]}, 0.01))});
  }
  return layers;
}

Plan tinyMlp(Model& model) {
  const auto layers = denseLayers(model, {2, 16, 16, 1});
  const SDVariable x = model.feed(model.normal({32, 2}));
  const SDVariable y = model.feed(model.normal({32, 1}));
  return model.trainingStep(mean(square(layers[2](tanh(layers[1](tanh(layers[0](x))))) - y)));
}

Plan fashionMlp(Model& model) {
  const auto layers = denseLayers(model, {784, 256, 128, 10});
  const SDVariable x = model.feed(model.normal({128, 784}));
  const SDVariable y = model.feed(model.integers({128}, 10, DataType::Int64));
  return model.trainingStep(sparseSoftmaxCrossEntropy(layers[2](relu(layers[1](relu(layers[0](x))))), y));
}

}  // namespace

std::vector<Workload> models() { return {{"tiny_mlp", tinyMlp}, {"fashion_mlp", fashionMlp}}; }

}  // namespace bench
