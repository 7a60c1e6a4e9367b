// The draws that are made of uniform and normal ones.

#include <cmath>
#include <numbers>

#include "dodiff/autodiff/primitives.hpp"
#include "dodiff/ops/math.hpp"
#include "dodiff/ops/random.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/required.hpp"
#include "ops/shape_ops.hpp"
#include "random/drawing.hpp"

namespace dodiff {

using namespace detail;

namespace {

/// `body` of a variable that has this type and shape, and takes no memory.
template <class Body>
SDVariable inShape(const CallSite& site, SameDiff& sd, DataType type, const Shape& shape, const Body& body) {
  Graph& graph = Access::graph(sd);
  return build(site, graph, [&] {
    if (!types::floating.has(type)) fail("the type must be {}, not {}", toText(types::floating), type);
    if (!isKnown(shape)) fail("the shape {} must be known; or else pass a variable to be like", shape);
    SDVariable like = graph.addConstant(NDArray::zeros({}, type));
    for (const std::int64_t size : shape) like = filled(0, expandDims(like, -1), -1, size);
    return body(like);
  });
}

/// The z whose erf is u, for |z| up to the root of 2. The first guess is within 0.04, and each of Halley's
/// steps cubes the error.
SDVariable inverseErf(In u) {
  SDVariable z = sign(u) * sqrt(-std::numbers::pi / 4 * log1p(-square(u)));
  for (int step = 0; step < 2; ++step) {
    const SDVariable newton = (erf(z) - u) * exp(square(z)) / (2 * std::numbers::inv_sqrtpi);
    z -= newton / (1 + z * newton);
  }
  return z;
}

}  // namespace

SDVariable randomTruncatedNormal(const Argument& like, const NormalAttrs& attrs) {
  return build("randomTruncatedNormal", like, [&] {
    const double edge = std::erf(std::numbers::sqrt2);
    const SDVariable uniform = randomUniform(like, {-edge, edge});
    requireNormal(like.dataType(), attrs);
    return attrs.mean + attrs.stddev * clip(std::numbers::sqrt2 * inverseErf(uniform), -2, 2);
  });
}

SDVariable randomExponential(const Argument& like, double rate) {
  return build("randomExponential", like, [&] {
    const SDVariable uniform = randomUniform(like);
    if (!isFiniteIn(like.dataType(), rate) || rate <= 0)
      fail("the rate must be finite and positive, not {}", rate);
    if (!isFiniteIn(like.dataType(), 1 / rate))
      fail("{} cannot hold the mean of a rate of {}", like.dataType(), rate);
    return log1p(-uniform) / -rate;
  });
}

SDVariable randomBernoulli(const Argument& probabilities) {
  return build("randomBernoulli", probabilities, [&] {
    const SDVariable uniform = randomUniform(probabilities);
    const SDVariable valid = logicalAnd(probabilities >= 0, probabilities <= 1);
    return cast(uniform < required(probabilities, valid, "must be from 0 to 1"), probabilities.dataType());
  });
}

SDVariable randomUniform(SameDiff& sd, DataType type, const Shape& shape, const UniformAttrs& attrs,
                         std::source_location location) {
  return inShape({"randomUniform", location}, sd, type, shape,
                 [&](const SDVariable& like) { return randomUniform(like, attrs); });
}

SDVariable randomNormal(SameDiff& sd, DataType type, const Shape& shape, const NormalAttrs& attrs,
                        std::source_location location) {
  return inShape({"randomNormal", location}, sd, type, shape,
                 [&](const SDVariable& like) { return randomNormal(like, attrs); });
}

SDVariable randomTruncatedNormal(SameDiff& sd, DataType type, const Shape& shape, const NormalAttrs& attrs,
                                 std::source_location location) {
  return inShape({"randomTruncatedNormal", location}, sd, type, shape,
                 [&](const SDVariable& like) { return randomTruncatedNormal(like, attrs); });
}

SDVariable randomExponential(SameDiff& sd, DataType type, const Shape& shape, double rate,
                             std::source_location location) {
  return inShape({"randomExponential", location}, sd, type, shape,
                 [&](const SDVariable& like) { return randomExponential(like, rate); });
}

SDVariable randomBernoulli(SameDiff& sd, DataType type, const Shape& shape, double probability,
                           std::source_location location) {
  return inShape({"randomBernoulli", location}, sd, DataType::Float64, shape, [&](const SDVariable& like) {
    if (std::isnan(probability) || probability < 0 || probability > 1)
      fail("the probability must be from 0 to 1, not {}", probability);
    return cast(randomUniform(like) < probability, type);
  });
}

SDVariable randomCategorical(const Argument& logits) {
  return build("randomCategorical", logits, [&] {
    Input(logits, "logits").requireType(types::floating);
    Input(logits, "logits").requireRankAtLeast(1);
    // The largest after Gumbel noise. In Float32, the noise's tail would end at a chance of 2^-24.
    const SDVariable wide = cast(logits, DataType::Float64);
    return argmax(wide - log(-log(randomUniform(wide))), -1);
  });
}

}  // namespace dodiff
