// Whole Jacobians and Hessians, and the gradients of single examples.

#include <array>

#include "layers.hpp"

namespace bench {
namespace {

using namespace dodiff;

using In = const SDVariable&;
using Vector = std::array<SDVariable, 3>;

SDVariable doubles(Model& model, const Shape& shape, double stddev = 1) {
  return model.feed(model.normal(shape, stddev, DataType::Float64));
}

SDVariable rosenbrock(In x) {
  const SDVariable head = stridedSlice(x, {{0, -1}});
  return sum(100 * square(stridedSlice(x, {{1}}) - square(head)) + square(1 - head));
}

Plan hessianDense(Model& model) {
  const SDVariable x = doubles(model, {1000});
  return model.forward(hessian(rosenbrock(x), x));
}

Plan hessianSparse(Model& model, std::int64_t size) {
  const SDVariable x = doubles(model, {size});
  return model.forward(sparseHessian(rosenbrock(x), {x}).values);
}

Plan jacobianNetwork(Model& model) {
  const SDVariable x = doubles(model, {64});
  SDVariable y = x;
  for (int layer = 0; layer < 2; ++layer) {
    const SDVariable weights = doubles(model, {64, 64}, 0.125);
    y = tanh(matmul(y, weights) + doubles(model, {64}, 0.1));
  }
  return model.forward(jacobian(y, x));
}

SDVariable dot(const Vector& a, const Vector& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

/// Rodrigues' formula, for a rotation by the length of `axis`.
Vector rotated(const Vector& x, Vector axis) {
  const SDVariable angle = sqrt(dot(axis, axis));
  for (SDVariable& part : axis) part /= angle;
  const SDVariable cosine = cos(angle);
  const SDVariable sine = sin(angle);
  const SDVariable along = dot(axis, x) * (1 - cosine);
  Vector y;
  for (std::size_t i = 0; i < 3; ++i) {
    const std::size_t j = (i + 1) % 3;
    const std::size_t k = (i + 2) % 3;
    y[i] = x[i] * cosine + (axis[j] * x[k] - axis[k] * x[j]) * sine + axis[i] * along;
  }
  return y;
}

/// Of a camera, a point, a weight and the feature that was seen. The camera is its rotation, its centre, its
/// focal length, its principal point, and two terms of radial distortion.
SDVariables reprojectionError(const SDVariables& observation) {
  const SDVariables camera = unstack(observation[0]);
  const SDVariables point = unstack(observation[1]);
  const Vector seen = rotated({point[0] - camera[3], point[1] - camera[4], point[2] - camera[5]},
                              {camera[0], camera[1], camera[2]});
  const SDVariable u = seen[0] / seen[2];
  const SDVariable v = seen[1] / seen[2];
  const SDVariable radius = u * u + v * v;
  const SDVariable scale = camera[6] * (1 + radius * (camera[9] + radius * camera[10]));
  return {observation[2] * (stackAlong({u * scale + camera[7], v * scale + camera[8]}) - observation[3])};
}

Plan bundleAdjustment(Model& model) {
  constexpr std::int64_t count = 200000;
  const SDVariable cameras = doubles(model, {100, 11}, 0.1);
  const SDVariable points = doubles(model, {40000, 3}, 0.1);
  const SDVariable weights = doubles(model, {count});
  const SDVariable features = doubles(model, {count, 2});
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
