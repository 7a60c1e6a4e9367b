// Random variables, seeded by GraphOptions::seed. Each call has a stream of its own, and draws anew in each
// run and in each iteration of a loop. A gradient sees the draws of its forward pass.
#pragma once

#include <source_location>

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// The range of randomUniform.
struct UniformAttrs {
  double low = 0;
  double high = 1;  // never drawn
};

/// The distribution of randomNormal.
struct NormalAttrs {
  double mean = 0;
  double stddev = 1;
};

/// In the floating type and the shape of `like`, whose values are not read.
SDVariable randomUniform(const Argument& like, const UniformAttrs& attrs = {});
SDVariable randomNormal(const Argument& like, const NormalAttrs& attrs = {});

/// Normal draws that lie within two standard deviations of the mean, as in TensorFlow. So their own standard
/// deviation is 0.88 of the one that is given.
SDVariable randomTruncatedNormal(const Argument& like, const NormalAttrs& attrs = {});

/// Exponential draws, whose mean is 1 / rate.
SDVariable randomExponential(const Argument& like, double rate = 1);

/// 1 with each element's probability, else 0, in the same type. It has no gradient.
SDVariable randomBernoulli(const Argument& probabilities);

/// For each run of floating logits along the last axis, the Int64 place of one, drawn by their softmax.
SDVariable randomCategorical(const Argument& logits);

/// The same in a known shape. Bernoulli draws come in any type.
SDVariable randomUniform(SameDiff& sd, DataType type, const Shape& shape, const UniformAttrs& attrs = {},
                         std::source_location location = std::source_location::current());
SDVariable randomNormal(SameDiff& sd, DataType type, const Shape& shape, const NormalAttrs& attrs = {},
                        std::source_location location = std::source_location::current());
SDVariable randomTruncatedNormal(SameDiff& sd, DataType type, const Shape& shape,
                                 const NormalAttrs& attrs = {},
                                 std::source_location location = std::source_location::current());
SDVariable randomExponential(SameDiff& sd, DataType type, const Shape& shape, double rate = 1,
                             std::source_location location = std::source_location::current());
SDVariable randomBernoulli(SameDiff& sd, DataType type, const Shape& shape, double probability,
                           std::source_location location = std::source_location::current());

/// In a training plan, each element is dropped to 0 with probability `rate`, and the others are divided by
/// 1 - rate. In any other plan, x.
SDVariable dropout(const Argument& x, double rate);

}  // namespace dodiff
