#include "support/support.hpp"

TEST_CASE("padding never wins, and the range passes through") {
  SameDiff sd;
  const SDVariable codes = sd.var("codes", NDArray::of<std::int8_t>({1, 1, 3, 1}, {-5, -128, -9}));
  const SDVariable low = sd.var("low", NDArray::scalar(-2.0F));
  const auto [output, minOutput, maxOutput] =
      quantizedMaxPool(codes, low, -low, {1, 2, 2, 1}, {1, 1, 1, 1}, Padding::Same);
  CHECK(gives(output, NDArray::of<std::int8_t>({1, 1, 3, 1}, {-5, -9, -9})));
  CHECK(gives(minOutput, NDArray::scalar(-2.0F)));
  CHECK(gives(maxOutput, NDArray::scalar(2.0F)));
  CHECK(gives(grad(3 * minOutput + maxOutput, low), NDArray::scalar(2.0F)));
  CHECK(dynamic_cast<const QuantizedMaxPool&>(*output.creator()).getKsize() == std::vector{1, 2, 2, 1});
}

TEST_CASE("a pooling's arguments are checked") {
  SameDiff sd;
  const SDVariable codes = sd.placeHolder("codes", DataType::UInt8, {-1, 4, 4, 6});
  const SDVariable bound = sd.constant(NDArray::scalar(1.0F));
  const auto pool = [&](const std::vector<int>& ksize, const std::vector<int>& strides) {
    return [=] { quantizedMaxPool(codes, bound, bound, ksize, strides, Padding::Valid); };
  };
  const std::vector ones = {1, 1, 1, 1};
  CHECK(refuses(pool({2, 2}, ones), "ksize is {2, 2}, but must have four positive entries"));
  CHECK(refuses(pool(ones, {1, 0, 1, 1}), "strides is {1, 0, 1, 1}"));
  CHECK(refuses(pool({2, 1, 1, 1}, ones), "the first is 1"));
  CHECK(refuses(pool({1, 5, 1, 1}, ones), "is larger than input"));
  CHECK(refuses(pool(ones, {1, 1, 1, 2}), "equal on the channel axis"));
  CHECK(refuses(pool({1, 2, 2, 2}, {1, 1, 1, 2}), "both space and channels"));
  CHECK(refuses(pool({1, 1, 1, 2}, {1, 2, 1, 2}), "both space and channels"));
  CHECK(refuses(pool({1, 1, 1, 4}, {1, 1, 1, 4}), "which a window of 4 does not divide"));

  const SDVariable floats = cast(codes, DataType::Float32);
  CHECK(refuses([&] { quantizedMaxPool(floats, bound, bound, ones, ones, Padding::Same); },
                "must be Int8 or UInt8"));
  CHECK(refuses([&] { quantizedMaxPool(codes, floats, bound, ones, ones, Padding::Same); },
                "must have rank 0"));
}
