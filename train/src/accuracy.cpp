#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/train/evaluation.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/rule_ops.hpp"

namespace dodiff {

using namespace detail;

SDVariable accuracy(const Argument& scores, const SDVariable& labels, const AccuracyAttrs& attrs) {
  return build("accuracy", scores, [&] {
    const SDVariable best = argmax(scores, -1);
    graphOf(scores).member(labels);
    const Input checked(labels, "labels");
    checked.requireType(types::integer);
    checked.requireShape(best.shape());
    const SDVariable right =
        cast(best == cast(requireShapeOf(labels, best, "labels"), DataType::Int64), DataType::Float64);
    if (attrs.weights.empty()) return mean(right);
    graphOf(scores).member(attrs.weights);
    const SDVariable weights = broadcastTo(cast(attrs.weights, DataType::Float64), right);
    return sum(weights * right) / where(sum(weights) == 0, 1, sum(weights));
  });
}

}  // namespace dodiff
