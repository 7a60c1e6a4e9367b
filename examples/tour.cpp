// The manual's snippets, in the order that it shows them.

#include <iostream>

#include <dodiff/dodiff.hpp>

int main() {
  using namespace dodiff;

  SameDiff sd;
  auto x = sd.placeHolder("x", DataType::Float32, {-1, 4});
  auto labels = sd.placeHolder("labels", DataType::Int32, {-1});
  auto w = sd.var("w", NDArray::normal({4, 3}, 0.5, 1));
  auto b = sd.var("b", NDArray::zeros({3}));
  auto logits = biasAdd(matmul(x, w), b).rename("logits");
  auto loss = sparseSoftmaxCrossEntropy(logits, labels);

  const Arrays feeds = {{"x", NDArray::normal({2, 4}, 1, 2)}, {"labels", NDArray::of<int>({2}, {0, 2})}};
  std::cout << logits.eval(feeds) << '\n' << sd.summary();

  sd.setLossVariables({loss});
  std::cout << sd.calculateGradients(feeds, {"w", "b"}).at("b") << '\n';
  auto penalty = sum(square(grad(loss, x)));  // a gradient is a variable like any other
  std::cout << grad(penalty, w).eval(feeds) << '\n';

  std::cout << jacobian(logits, b).eval(feeds) << '\n';  // shape [2, 3, 3]
  std::cout << hessian(loss, b).eval(feeds) << '\n';     // shape [3, 3]

  auto clipped =
      customGradient("clipGradient", w, {w}, [](const SDVariable& g) { return SDVariables{clip(g, -1, 1)}; });
  std::cout << grad(100 * clipped, w).eval() << '\n';  // ones

  auto slopeOfOne = [&](const SDVariables& example) {
    auto own = sparseSoftmaxCrossEntropy(matmul(example[0], w) + b, example[1]);
    return SDVariables{grad(own, w)};
  };
  auto perExample = vmap({x, labels}, slopeOfOne)[0];
  std::cout << perExample.eval(feeds).shape() << '\n';  // [2, 4, 3]

  auto here = sum(square(w - 1));
  auto ahead = substitute({here}, {{w, w - 0.25 * grad(here, w)}})[0];
  std::cout << (here / ahead).eval() << '\n';  // 4

  Plan step = sd.compile({.feeds = feeds, .outputs = {loss}, .updates = minimize(loss, Adam{0.1})});
  for (int i = 0; i < 100; ++i) step.run();
  std::cout << "loss " << step.output(0).item<float>() << '\n';

  return step.output(0).item<float>() < 0.01F ? 0 : 1;
}
