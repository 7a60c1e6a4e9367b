// Activations, of Float32 and Float64. NaN goes through each.
#pragma once

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// Its slope at 0 is 0.
SDVariable relu(const Argument& x);

/// x where it is positive, else alpha * x.
SDVariable leakyRelu(const Argument& x, double alpha = 0.01);

/// The same with alpha a variable, which broadcasts as in NumPy.
SDVariable prelu(const Argument& x, const Companion& alpha);

/// x where it is positive, else alpha * (exp(x) - 1).
SDVariable elu(const Argument& x, double alpha = 1);

/// elu with the self-normalising alpha and scale.
SDVariable selu(const Argument& x);

/// The hyperbolic tangent.
SDVariable tanh(const Argument& x);

/// x / (1 + |x|).
SDVariable softsign(const Argument& x);

/// x / 6 + 1 / 2, held between 0 and 1.
SDVariable hardSigmoid(const Argument& x);

/// These three, and their first two derivatives, keep their relative accuracy in both tails.
SDVariable sigmoid(const Argument& x);
SDVariable logSigmoid(const Argument& x);
SDVariable softplus(const Argument& x);

/// x * sigmoid(x), also called SiLU.
SDVariable swish(const Argument& x);

/// Which form of gelu to compute.
struct GeluAttrs {
  bool approximate = false;  // by tanh
};

/// x times the normal distribution function of x.
SDVariable gelu(const Argument& x, const GeluAttrs& attrs = {});

/// These accept -inf. A row of nothing else gives zeros (or -inf), and has zero gradient.
SDVariable softmax(const Argument& x, int axis = -1);
SDVariable logSoftmax(const Argument& x, int axis = -1);

}  // namespace dodiff
