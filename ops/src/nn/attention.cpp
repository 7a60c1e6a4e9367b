#include <limits>

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/matrix.hpp"
#include "dodiff/ops/nn.hpp"
#include "dodiff/ops/random.hpp"
#include "dodiff/ops/sequence.hpp"

#include "autodiff/build.hpp"
#include "autodiff/rule_ops.hpp"
#include "matrix/matrix_rules.hpp"
#include "reduce/reduction.hpp"

namespace dodiff {

using namespace detail;

namespace {

constexpr double never = -std::numeric_limits<double>::infinity();

void requireEqualSizes(const Input& a, const Input& b, int axis, std::string_view what) {
  a.requireSameTypeAs(b);
  b.requireRankAtLeast(2);
  if (!mayEqual(a.shape[axis], b.shape[axis]))
    fail("{} {} and {} {} differ in {}", a, a.shape, b, b.shape, what);
  jointBatchOf(a, b);  // while errors can name the user's own variables
}

SDVariable masked(const SDVariable& scores, const SDVariable& mask) {
  const Input given(mask, "mask");
  given.requireType(types::boolean | TypeSet::of(scores.dataType()));
  if (!align(given.shape, scores.shape(), {}))
    fail("{} has shape {}, which does not broadcast to that of the scores, {}", given, given.shape,
         scores.shape());
  return requireShapeOf(given.dataType == DataType::Bool ? where(mask, scores, never) : scores + mask, scores,
                        "the masked scores");
}

}  // namespace

SDVariable attention(const Argument& query, const SDVariable& key, const SDVariable& value,
                     const AttentionAttrs& attrs) {
  return build("attention", query, [&] {
    const Input queries(query, "query");
    queries.requireType(types::floating);
    queries.requireRankAtLeast(2);
    requireEqualSizes(queries, Input(key, "key"), -1, "width");
    requireEqualSizes(Input(key, "key"), Input(value, "value"), -2, "their number of rows");

    const SDVariable scale = attrs.scale ? scalarLike(query, *attrs.scale) : rsqrt(termCount(query, -1));
    SDVariable scores = product(query * scale, false, key, true);
    if (!attrs.mask.empty()) scores = masked(scores, attrs.mask);
    if (attrs.causal) scores = where(diagonalNumbers(scores) <= 0, scores, never);
    const SDVariable weights = softmax(scores);
    return matmul(attrs.dropout == 0 ? weights : dropout(weights, attrs.dropout), value);
  });
}

}  // namespace dodiff
