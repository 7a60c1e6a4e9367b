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

TEST_CASE("a network trained with fake quantisation gives the same answers on real codes") {
  const DataType type = GENERATE(DataType::UInt8, DataType::Int8);
  SameDiff sd;
  const SDVariable x = sd.constant(NDArray::normal({8, 6, 6, 2}, 1, 1));
  const SDVariable features = conv2d(x, sd.var("filter", NDArray::normal({3, 3, 2, 4}, 0.3, 2)));
  const SDVariable low = sd.var("low", NDArray::scalar(-1.0F));
  const SDVariable high = sd.var("high", NDArray::scalar(1.0F));
  const SDVariable fake = fakeQuantWithMinMaxVars(features, low, high);
  const SDVariable pooled = maxPool2d(fake, {2});
  const SDVariable wanted = maxPool2d(conv2d(x, sd.constant(NDArray::normal({3, 3, 2, 4}, 0.3, 3))), {2});
  const SDVariable loss = squaredError(pooled, wanted);
  const auto [least, most] = nudgedRange(low, high);
  const Quantized codes = quantize(fake, least, most, type);
  const auto [output, minOutput, maxOutput] = quantizedMaxPool(codes.output, codes.minOutput, codes.maxOutput,
                                                               {1, 2, 2, 1}, {1, 2, 2, 1}, Padding::Valid);
  const SDVariable onCodes = dequantize(output, minOutput, maxOutput);
  CHECK(near(onCodes.eval(), pooled.eval(), 0, 1e-6));  // a code is 0.008, and 0 lies half-way between two

  const auto before = loss.eval().item<float>();
  Plan step = sd.compile({.updates = minimize(loss, Adam{0.05})});
  for (int i = 0; i < 300; ++i) step.run();
  CHECK(loss.eval().item<float>() < before / 4);
  CHECK(high.getArr().item<float>() > 2);
  CHECK(near(onCodes.eval(), pooled.eval(), 0, 1e-6));
}

TEST_CASE("a range of codes is checked") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::of<float>({2}, {0.5, notANumber}));
  const SDVariable one = sd.var("one", NDArray::scalar(1.0F));
  CHECK(gives(quantize(x, -one, one, DataType::UInt8).output, NDArray::of<std::uint8_t>({2}, {191, 0})));
  CHECK(gives(isNaN(fakeQuantWithMinMaxVars(x, -one, one)), isNaN(x).eval()));
  CHECK(refuses([&] { quantize(x, one, -one, DataType::Int8).output.eval(); },
                R"("one" must be finite, and at most the maximum)"));
  CHECK(refuses([&] { fakeQuantWithMinMaxVars(x, one, -one).eval(); }, "at most the maximum"));
  CHECK(refuses([&] { quantize(x, one, one, DataType::Int32); }, "Int8 or UInt8"));
  CHECK(refuses([&] { quantize(x, one, one, DataType::Int8, {.narrowRange = true}); }, "Scaled alone"));
  CHECK(refuses([&] { fakeQuantWithMinMaxVars(x, x, one); }, "rank 0"));
  CHECK(refuses([&] { fakeQuantWithMinMaxVars(x, one, one, {.bits = 17}); }, "from 2 to 16"));
}
