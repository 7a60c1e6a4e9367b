// What each way of installing dodiff must be able to build and run.

#include <iostream>

#include <dodiff/dodiff.hpp>

int main() {
  using namespace dodiff;
  SameDiff sd;
  const SDVariable points = sd.constant(NDArray::normal({512, 2}, 1, 0));
  const Arrays data = {{"x", points.getArr()}, {"y", cast(prod(points, 1) < 0, DataType::Int64).eval()}};

  const SDVariable x = sd.placeHolder("x", DataType::Float32, {-1, 2});
  const SDVariable y = sd.placeHolder("y", DataType::Int64, {-1});
  const SDVariable logits = layers::dense(tanh(layers::dense(x, "hidden", 16)), "out", 2).rename("logits");
  fit(sd, data, {.loss = sparseSoftmaxCrossEntropy(logits, y), .updater = Adam{0.02}, .epochs = 30});

  // Through a file and a factorisation, which need the library's own libraries.
  save(sd, "network.safetensors");
  const SameDiff loaded = load("network.safetensors");
  const double share = evaluateClasses(predict(loaded.getVariable("logits"), data), data.at("y")).accuracy;
  const auto volume = det(sd.constant(NDArray::of<double>({2, 2}, {2, 1, 0, 3}))).eval().item<double>();
  std::cout << "exclusive or: accuracy " << share << '\n';
  return share > 0.95 && volume == 6 ? 0 : 1;
}
