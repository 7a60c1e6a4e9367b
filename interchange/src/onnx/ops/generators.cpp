// Operators that make arrays from nothing, or at random.
#include <numbers>

#include "autodiff/build.hpp"
#include "onnx/ops/families.hpp"
#include "onnx/types.hpp"
#include "rearranging.hpp"
#include "whole_numbers.hpp"

namespace dodiff::detail::interchange {
namespace {

NDArray constantOf(N n) {
  const auto vector = [](const auto& values) { return NDArray::of({values.size()}, values); };
  if (n.has("value_int")) return NDArray::scalar(n.integer("value_int"));
  if (n.has("value_ints")) return vector(n.integers("value_ints"));
  if (n.has("value_float")) return NDArray::scalar(static_cast<float>(n.number("value_float")));
  if (n.has("value_floats")) return vector(n.numbers("value_floats")).castTo(DataType::Float32);
  return n.array("value");
}

SDVariable constantOfShape(N n) {
  const NDArray value = n.has("value") ? n.array("value").reshape({}) : NDArray::scalar(0.0F);
  return broadcastToSizes(n.sameDiff().constant(value), n.sizes(0));
}

DataType typeOr(N n, DataType fallback) { return n.has("dtype") ? onnxType(n.integer("dtype")) : fallback; }

SDVariable eyeLike(N n) {
  if (rankOf(n[0]) != 2) fail("its input has shape {}, but must be a matrix", n[0].shape());
  SameDiff& sd = n.sameDiff();
  const SDVariable ones = countTo(sd, Size(n[0], 0), 0, 2) + n.integer("k", 0) == countTo(sd, Size(n[0], 1));
  return as(ones, typeOr(n, n[0].dataType()));
}

/// The sum of a constant and two cosines.
SDVariable window(N n, double constant, double first, double second) {
  SameDiff& sd = n.sameDiff();
  const Size period = n.size(0) - (n.flag("periodic", true) ? 0 : 1);
  const SDVariable angle = cast(countTo(sd, n.size(0)), DataType::Float64) * (2 * std::numbers::pi) /
                           valueOf(sd, period, DataType::Float64);
  return as(constant - first * cos(angle) + second * cos(2 * angle),
            onnxType(n.integer("output_datatype", 1)));
}

SDVariable hamming(N n) {
  const double alpha = n.version() < 29 ? 25.0 / 46 : 0.54;
  return window(n, n.number("alpha", alpha), n.number("beta", 1 - alpha), 0);
}

/// A variable in the type and shape of what a random operator draws.
SDVariable likeDraws(N n) {
  if (n.hasInput(0)) return as(n[0], typeOr(n, n[0].dataType()));
  const Integers sizes = n.integers("shape");
  return broadcastToSizes(valueOf(n.sameDiff(), 0, typeOr(n, DataType::Float32)),
                          {sizes.begin(), sizes.end()});
}

SDVariable uniform(N n) { return randomUniform(likeDraws(n), {n.number("low", 0), n.number("high", 1)}); }
SDVariable normal(N n) { return randomNormal(likeDraws(n), {n.number("mean", 0), n.number("scale", 1)}); }

/// Unless the model says that it is training, it acts in training plans alone.
SDVariables dropped(N n) {
  const SDVariable x = n[0];
  const double rate =
      n.hasInput(1) ? n.constantInput(1).castTo(DataType::Float64).item<double>() : n.number("ratio", 0.5);
  const bool always = n.hasInput(2) ? n.constantInteger(2) != 0 : n.version() < 7 && !n.flag("is_test");
  if (!always && !n.wantsOutput(1)) return {dropout(x, rate)};
  if (rate < 0 || rate >= 1) fail("its ratio must be from 0 up to 1, not {}", rate);
  const SDVariable factor =
      always ? cast(randomUniform(x) >= rate, x.dataType()) / (1 - rate) : dropout(onesLike(x), rate);
  return {chain(x, factor), as(factor != 0, n.version() < 10 ? x.dataType() : DataType::Bool)};
}

}  // namespace

Table onnxGenerators() {
  return {
      {"Constant", [](N n) { return Access::graph(n.sameDiff()).addConstant(constantOf(n)); },
       "value value_int value_ints value_float value_floats"},
      {"ConstantOfShape", constantOfShape, "value"},
      {"Range", [](N n) { return progression(n[0], n[2], rangeLength(n, false)); }, "stash_type"},
      {"EyeLike", eyeLike, "dtype=type k"},
      {"HannWindow", [](N n) { return window(n, 0.5, 0.5, 0); }, "output_datatype periodic"},
      {"HammingWindow", hamming, "alpha beta output_datatype periodic"},
      {"BlackmanWindow", [](N n) { return window(n, 0.42, 0.5, 0.08); }, "output_datatype periodic"},
      // A seed promises no particular draws; here they follow the graph's.
      {"RandomUniform", uniform, "dtype=type low high seed shape"},
      {"RandomUniformLike", uniform, "dtype=type low high seed", "random_uniform"},
      {"RandomNormal", normal, "dtype=type mean scale seed shape"},
      {"RandomNormalLike", normal, "dtype=type mean scale seed", "random_normal"},
      {"Bernoulli", [](N n) { return as(randomBernoulli(n[0]), typeOr(n, n[0].dataType())); },
       "dtype=type seed"},
      {"Dropout", dropped, "ratio is_test seed", "dropout"},
  };
}

}  // namespace dodiff::detail::interchange
