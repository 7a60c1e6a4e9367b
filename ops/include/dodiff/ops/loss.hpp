// Losses of floating predictions. Unless a function says otherwise, the labels have the predictions' type and
// exactly their shape, and each element has a loss.
#pragma once

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// How the weighted losses become one.
enum class LossReduction {
  Mean,  // their sum over their number
  Sum,
  None,
  MeanByWeight,         // their sum over that of the weights, or 0 if that is 0
  MeanByNonzeroWeight,  // their sum over the number of weights that are not 0, or 0 if there is none
};

/// How the elements' losses are weighted and combined.
struct LossAttrs {
  SDVariable weights = {};  // broadcast to the losses; a weight of 0 excuses a loss that is NaN or infinite
  LossReduction reduction = LossReduction::Mean;
};

/// (prediction - label)^2, and |prediction - label|.
SDVariable squaredError(const Argument& predictions, const SDVariable& labels, const LossAttrs& attrs = {});
SDVariable absoluteError(const Argument& predictions, const SDVariable& labels, const LossAttrs& attrs = {});

/// LossAttrs, and the error at which huberLoss turns linear.
struct HuberAttrs {
  SDVariable weights = {};
  LossReduction reduction = LossReduction::Mean;
  double delta = 1;
};

/// Half the squared error up to `delta`, and linear beyond.
SDVariable huberLoss(const Argument& predictions, const SDVariable& labels, const HuberAttrs& attrs = {});

/// max(0, 1 - y * score), where y is 1 for a positive label and -1 for any other.
SDVariable hingeLoss(const Argument& scores, const SDVariable& labels, const LossAttrs& attrs = {});

/// `labels` are probabilities.
SDVariable sigmoidCrossEntropy(const Argument& logits, const SDVariable& labels, const LossAttrs& attrs = {});

// The rest have a loss for each row: each run along the last axis.

/// `labels` are probabilities. A label of 0 excuses a logit of -inf.
SDVariable softmaxCrossEntropy(const Argument& logits, const SDVariable& labels, const LossAttrs& attrs = {});

/// `labels` are class numbers of any integer type, in the logits' shape less its last axis.
/// One that is out of range is an error, unless its weight is 0.
SDVariable sparseSoftmaxCrossEntropy(const Argument& logits, const SDVariable& labels,
                                     const LossAttrs& attrs = {});

/// The sum of labels * (log(labels) - logProbabilities), to which a label of 0 adds nothing.
SDVariable klDivergence(const Argument& logProbabilities, const SDVariable& labels,
                        const LossAttrs& attrs = {});

/// 1 less the cosine of the angle between two rows. A row of zeros gives 1, and no gradient.
SDVariable cosineLoss(const Argument& predictions, const SDVariable& labels, const LossAttrs& attrs = {});

}  // namespace dodiff
