#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

/// How much each row counts in accuracy.
struct AccuracyAttrs {
  SDVariable weights = {};  // of the rows, to which they broadcast: 0 for padding
};

/// A metric for fit: the share of rows whose highest score, along the last axis, is at their integer label.
/// A label that is out of range is an error, unless its weight is 0.
SDVariable accuracy(const Argument& scores, const SDVariable& labels, const AccuracyAttrs& attrs = {});

/// A ratio of nothing to nothing is 0, but for rocAuc, which is then NaN.
struct ClassScores {
  double precision = 0, recall = 0, f1 = 0;
  double rocAuc = 0;  // of this class against the rest
  std::int64_t examples = 0;
};

/// scikit-learn's figures for a classifier.
struct Evaluation {
  double accuracy = 0;
  std::vector<ClassScores> classes = {};
  ClassScores macro = {};     // their mean, over the classes that are a label or are predicted
  ClassScores weighted = {};  // their mean, by their numbers of examples
  NDArray confusion = {};     // Int64 [label, predicted]
  std::vector<std::string> classNames = {};
};

/// How evaluateClasses reads predictions and labels.
struct EvaluationOptions {
  std::vector<std::string> classNames = {};       // by default their numbers
  double threshold = 0.5;                         // a single probability above this predicts class 1
  std::optional<std::int64_t> ignoredLabel = {};  // examples with this label, such as padding, are left out
};

/// `predictions` are one of three: probabilities or logits [..., classes]; probabilities of class 1, in the
/// labels' shape or with a last axis of 1; or integer classes, which have no rocAuc.
Evaluation evaluateClasses(const NDArray& predictions, const NDArray& labels,
                           const EvaluationOptions& options = {});

/// The chance that an example of label 1 has a higher score than one of label 0. A tie counts half.
double rocAuc(const NDArray& scores, const NDArray& labels);

/// scikit-learn's figures for a regression.
struct RegressionEvaluation {
  double meanSquaredError = 0;
  double meanAbsoluteError = 0;
  double rSquared = 0;  // its mean over the columns; in a constant one, 1 for a perfect fit and else 0
};

/// Both are [examples] or [examples, columns...].
RegressionEvaluation evaluateRegression(const NDArray& predictions, const NDArray& targets);

/// As tables.
std::ostream& operator<<(std::ostream& stream, const Evaluation& evaluation);
std::ostream& operator<<(std::ostream& stream, const RegressionEvaluation& evaluation);

}  // namespace dodiff
