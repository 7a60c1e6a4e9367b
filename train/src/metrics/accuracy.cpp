#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"
#include "dodiff/train/evaluation.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/rule_ops.hpp"
#include "ops/class_numbers.hpp"

namespace dodiff {

using namespace detail;

SDVariable accuracy(const Argument& scores, const SDVariable& labels, const AccuracyAttrs& attrs) {
  return build("accuracy", scores, [&] {
    const SDVariable best = argmax(scores, -1);
    graphOf(scores).member(labels);
    const Input checked(labels, "labels");
    checked.requireType(types::integer);
    checked.requireShape(best.shape());
    const auto rightOf = [&](In excused) {
      return cast(best == cast(requireShapeOf(classNumbers(labels, scores, excused), best, "labels"),
                               DataType::Int64),
                  DataType::Float64);
    };
    if (attrs.weights.empty()) return mean(rightOf({}));
    graphOf(scores).member(attrs.weights);
    const SDVariable weights = broadcastTo(cast(attrs.weights, DataType::Float64), best);
    const SDVariable right = rightOf(weights == 0);
    return sum(weights * right) / where(sum(weights) == 0, 1, sum(weights));
  });
}

}  // namespace dodiff
