#include "onnx/ops/families.hpp"
#include "ops/class_numbers.hpp"
#include "ops/shape_ops.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

SDVariable negativeLogLikelihood(N n, In logProbabilities) {
  SDVariable labels = as(n[1], DataType::Int64);
  SDVariable weights = onesLike(cast(labels, logProbabilities.dataType()));
  if (n.has("ignore_index")) {
    const SDVariable ignored = labels == n.integer("ignore_index");
    weights = where(ignored, 0, weights);
    labels = where(ignored, 0, labels);
  }
  labels = classNumbers(labels, likeAxes({{logProbabilities, 1}}));
  if (n.hasInput(2)) weights *= gather(n.setting(2), labels);
  SDVariable losses = chain(weights, -squeeze(gatherElements(logProbabilities, expandDims(labels, 1), 1), 1));
  const std::string_view reduction = n.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  return reduction == "sum" ? sum(losses) : sum(losses) / sum(weights);
}

SDVariables crossEntropy(N n) {
  const SDVariable logProbabilities = logSoftmax(n[0], 1);
  return {negativeLogLikelihood(n, logProbabilities), logProbabilities};
}

}  // namespace

Table onnxLosses() {
  return {
      {"NegativeLogLikelihoodLoss", [](N n) { return negativeLogLikelihood(n, n[0]); },
       "ignore_index reduction"},
      {"SoftmaxCrossEntropyLoss", crossEntropy, "ignore_index reduction"},
  };
}

}  // namespace dodiff::detail::interchange
