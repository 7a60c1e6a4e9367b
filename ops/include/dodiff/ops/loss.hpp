// Losses. The classes lie along the last axis of the logits, and the result is the mean over the others.
#pragma once

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// `labels` are probabilities, in the logits' type and shape. A label of 0 excuses a logit of -inf.
SDVariable softmaxCrossEntropy(const Argument& logits, const SDVariable& labels);

/// `labels` are class numbers of any integer type, in the logits' shape less its last axis.
/// One that is out of range is an error.
SDVariable sparseSoftmaxCrossEntropy(const Argument& logits, const SDVariable& labels);

}  // namespace dodiff
