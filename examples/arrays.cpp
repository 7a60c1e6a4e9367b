// The snippets of docs/arrays.md.

#include <iostream>

#include <dodiff/dodiff.hpp>

int main() {
  using namespace dodiff;

  NDArray a = NDArray::range(0, 6).reshape({2, 3});
  const NDArray centred = a - mean(a, 0);
  std::cout << matmul(transpose(centred), centred) / 2 << '\n';  // the covariance: 2.25 throughout
  a *= 10;
  std::cout << a[{Slice{}, -1}] << ' ' << a.at<float>({1, 0}) << '\n';  // [20, 50] 30

  const NDArray shares = compute([](auto& x, auto& y) { return softmax(x - y); }, a, a[0]);

  SameDiff sd;
  auto tokens = sd.placeHolder("tokens", DataType::Float32, {-1, -1, 768});
  auto heads = splitAxis(tokens, 2, {12, 64});        // [-1, -1, 12, 64]
  auto last = mergeAxes(heads, 2, 2)[{Slice{}, -1}];  // [-1, 768]
  auto ramp = positionsAlong(tokens, 1, DataType::Float32) / sizeAt(tokens, 1, DataType::Float32);

  const Arrays feeds = {{"tokens", NDArray::uniform({2, 4, 768}, -1, 1, /*seed=*/0)}};
  return allClose(shares, NDArray::full({2, 3}, 1.0 / 3)) &&
                 allClose(ramp.eval(feeds), NDArray::linspace(0, 0.75, 4)) &&
                 allClose(last.eval(feeds), feeds.at("tokens")[{Slice{}, 3}])
             ? 0
             : 1;
}
