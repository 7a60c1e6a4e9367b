// Losses of floating predictions. Unless a function says otherwise, the labels have the predictions' type and
// exactly their shape, and each element has a loss.
#pragma once

#include <cstdint>
#include <optional>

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

  /// For the cross-entropies: the share of each label, from 0 to 1, that is spread evenly over all classes.
  double labelSmoothing = 0;

  /// For sparseSoftmaxCrossEntropy: rows with this label have a loss of 0, and count in no mean.
  std::optional<std::int64_t> ignoredLabel = {};
};

/// (prediction - label)^2, and |prediction - label|.
SDVariable squaredError(const Companion& predictions, const Companion& labels, const LossAttrs& attrs = {});
SDVariable absoluteError(const Companion& predictions, const Companion& labels, const LossAttrs& attrs = {});

/// The weights and the reduction, and the error at which huberLoss turns linear.
struct HuberAttrs {
  SDVariable weights = {};
  LossReduction reduction = LossReduction::Mean;
  double delta = 1;
};

/// Half the squared error up to `delta`, and linear beyond.
SDVariable huberLoss(const Companion& predictions, const Companion& labels, const HuberAttrs& attrs = {});

/// max(0, 1 - y * score), where y is 1 for a positive label and -1 for any other.
SDVariable hingeLoss(const Companion& scores, const Companion& labels, const LossAttrs& attrs = {});

/// `labels` are probabilities.
SDVariable sigmoidCrossEntropy(const Companion& logits, const Companion& labels, const LossAttrs& attrs = {});

/// The same, with the term of the positive class multiplied by `positiveWeight`, which broadcasts to the
/// logits.
SDVariable weightedCrossEntropy(const Companion& logits, const Companion& labels,
                                const Operand& positiveWeight, const LossAttrs& attrs = {});

/// exp(logRates) - counts * logRates: the negative log likelihood of Poisson counts, less the term
/// lgamma(counts + 1), which does not depend on the rates.
SDVariable poissonLoss(const Companion& logRates, const Companion& counts, const LossAttrs& attrs = {});

// The next four have a loss for each row: each run along the last axis.

/// `labels` are probabilities. A label of 0 excuses a logit of -inf.
SDVariable softmaxCrossEntropy(const Companion& logits, const Companion& labels, const LossAttrs& attrs = {});

/// `labels` are class numbers of any integer type, in the logits' shape less its last axis.
/// One that is out of range is an error, unless its weight is 0.
SDVariable sparseSoftmaxCrossEntropy(const Companion& logits, const Companion& labels,
                                     const LossAttrs& attrs = {});

/// The sum of labels * (log(labels) - logProbabilities), to which a label of 0 adds nothing.
SDVariable klDivergence(const Companion& logProbabilities, const Companion& labels,
                        const LossAttrs& attrs = {});

/// 1 less the cosine of the angle between two rows. A row of zeros gives 1, and no gradient.
SDVariable cosineLoss(const Companion& predictions, const Companion& labels, const LossAttrs& attrs = {});

/// How ctcLoss reads its arguments, and combines the sequences' losses.
struct CtcAttrs {
  SDVariable logitLengths = {};  // [batch], Int32 or Int64: later steps are not read
  SDVariable labelLengths = {};  // the same for the labels
  std::int64_t blank = 0;        // the class that stands for no label; a negative one counts from the end
  bool batchFirst = false;       // the logits are [batch, steps, classes]
  SDVariable weights = {};
  LossReduction reduction = LossReduction::Mean;
};

/// Connectionist temporal classification: for each sequence, the negative log probability of all its
/// alignments with the labels. The logits are [steps, batch, classes], and the labels are class numbers,
/// [batch, length]. Labels that are too many for their steps have an infinite loss, and no gradient.
SDVariable ctcLoss(const Companion& logits, const Companion& labels, const CtcAttrs& attrs = {});

}  // namespace dodiff
