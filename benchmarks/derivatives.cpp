// Whole Jacobians and Hessians, and the gradients of single examples.

#include "layers.hpp"
#include "small_models.hpp"

namespace bench {
namespace {

using namespace dodiff;

using In = const SDVariable&;

SDVariable rosenbrock(In x) {
  const SDVariable head = stridedSlice(x, {{0, -1}});
  return sum(100 * square(stridedSlice(x, {{1}}) - square(head)) + square(1 - head));
}

Plan hessianDense(Model& model) {
  const SDVariable x = model.doubles({1000});
  return model.forward(hessian(rosenbrock(x), x));
}

Plan hessianSparse(Model& model, std::int64_t size) {
  const SDVariable x = model.doubles({size});
  return model.forward(sparseHessian(rosenbrock(x), {x}).values);
}

Plan jacobianNetwork(Model& model) {
  const SDVariable x = model.doubles({64});
  SDVariable y = x;
  for (int layer = 0; layer < 2; ++layer) {
    const SDVariable weights = model.doubles({64, 64}, 0.125);
    y = tanh(matmul(y, weights) + model.doubles({64}, 0.1));
  }
  return model.forward(jacobian(y, x));
}

/// Of a camera, a point, a weight and the feature that was seen. The camera is its rotation, its centre, its
/// focal length, its principal point, and two terms of radial distortion.
SDVariables reprojectionError(const SDVariables& observation) {
  const SDVariables camera = unstack(observation[0]);
  const SDVariables point = unstack(observation[1]);
  const auto seen = rotated<SDVariable>({point[0] - camera[3], point[1] - camera[4], point[2] - camera[5]},
                                        {camera[0], camera[1], camera[2]});
  const SDVariable u = seen[0] / seen[2];
  const SDVariable v = seen[1] / seen[2];
  const SDVariable radius = u * u + v * v;
  const SDVariable scale = camera[6] * (1 + radius * (camera[9] + radius * camera[10]));
  return {observation[2] * (stackAlong({u * scale + camera[7], v * scale + camera[8]}) - observation[3])};
}

Plan bundleAdjustment(Model& model) {
  constexpr std::int64_t count = 200000;
  const SDVariable cameras = model.doubles({100, 11}, 0.1);
  const SDVariable points = model.doubles({40000, 3}, 0.1);
  const SDVariable weights = model.doubles({count});
  const SDVariable features = model.doubles({count, 2});
  const SDVariable cameraOf = model.constant(model.integers({count}, 100, DataType::Int64));
  const SDVariable pointOf = model.constant(model.integers({count}, 40000, DataType::Int64));
  const SDVariable errors =
      vmap({gather(cameras, cameraOf), gather(points, pointOf), weights, features}, reprojectionError)[0];
  return model.forward(sparseJacobian(errors, {cameras, points, weights}).values);
}

Plan perExample(Model& model) {
  const auto layers = denseLayers(model, {784, 256, 128, 10});
  SDVariables weights;
  for (const Dense& layer : layers) weights.insert(weights.end(), {layer.weights, layer.bias});
  const SDVariable images = model.openFeed(model.normal({64, 784}));
  const SDVariable classes = model.openFeed(model.integers({64}, 10, DataType::Int64));
  return model.forward(vmap({images, classes}, [&](const SDVariables& example) {
    const SDVariable logits = layers[2](relu(layers[1](relu(layers[0](example[0])))));
    return gradients(sparseSoftmaxCrossEntropy(logits, example[1]), weights);
  }));
}

}  // namespace

std::vector<Workload> derivatives() {
  return {{"hessian_dense", hessianDense},
          {"hessian_sparse", [](Model& model) { return hessianSparse(model, 1000); }},
          {"jacobian_network", jacobianNetwork},
          {"bundle_adjustment", bundleAdjustment},
          {"per_example", perExample}};
}

}  // namespace bench
