// Activations, of Float32 and Float64. NaN goes through each.
#pragma once

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// Its slope at 0 is 0.
SDVariable relu(const Argument& x);

/// x where it is positive, else alpha * x.
SDVariable leakyRelu(const Argument& x, double alpha = 0.01);

/// x where it is positive, else alpha * (exp(x) - 1).
SDVariable elu(const Argument& x, double alpha = 1);

SDVariable tanh(const Argument& x);

/// These three, and their first two derivatives, keep their relative accuracy in both tails.
SDVariable sigmoid(const Argument& x);
SDVariable logSigmoid(const Argument& x);
SDVariable softplus(const Argument& x);

/// x * sigmoid(x), also called SiLU.
SDVariable swish(const Argument& x);

struct GeluAttrs {
  bool approximate = false;  // by tanh
};

/// x times the normal distribution function of x.
SDVariable gelu(const Argument& x, const GeluAttrs& attrs = {});

/// These accept -inf. A row of nothing else gives zeros (or -inf), and has zero gradient.
SDVariable softmax(const Argument& x, int axis = -1);
SDVariable logSoftmax(const Argument& x, int axis = -1);

}  // namespace dodiff
