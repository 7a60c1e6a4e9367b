#include <limits>

#include "autodiff/build.hpp"
#include "autodiff/rule_ops.hpp"
#include "import/spelled_attention.hpp"
#include "onnx/ops/families.hpp"
#include "onnx/types.hpp"
#include "rearranging.hpp"

namespace dodiff::detail::interchange {
namespace {

constexpr double never = -std::numeric_limits<double>::infinity();

/// As [batch, heads, steps, width].
SDVariable byHead(N n, In x, const std::string& heads) {
  if (rankOf(x) == 4) return x;
  if (rankOf(x) != 3) fail("an input has shape {}, but must have rank 3 or 4", x.shape());
  return permute(splitAxis(x, 2, {n.integer(heads), -1}), {0, 2, 1, 3});
}

/// Back in the layout of the first input.
SDVariable asGiven(N n, In y) { return rankOf(n[0]) == 4 ? y : mergeAxes(permute(y, {0, 2, 1, 3}), 2, 2); }

/// The place among the keys of each query. With a cache, the last query is at the last key.
SDVariable placesOfQueries(N n, const Size& queries) {
  SameDiff& sd = n.sameDiff();
  const SDVariable own = countTo(sd, queries, 0, 2);
  if (n.hasInput(4)) return own + valueOf(sd, Size(n[4], 2));
  return n.hasInput(6) ? own + (alongAxis(n[6], 0, 4) - valueOf(sd, queries)) : own;
}

/// `causal` is false if the caller sees to that.
SDVariable masked(N n, SDVariable scores, bool causal) {
  const Size count(scores, 3);
  if (n.hasInput(3)) {
    const SDVariable fill = scalarLike(scores, never);
    const SDVariable given =
        n[3].dataType() == DataType::Bool ? where(n[3], 0, fill) : as(n[3], scores.dataType());
    const SDVariable mask = padded(given, -1, 0, most(count - Size(given, -1), 0), Margin::Constant, fill);
    scores = where(mask == never, never, scores + mask);
  }
  const SDVariable keys = countTo(n.sameDiff(), count);
  const SDVariable ahead = keys - placesOfQueries(n, Size(scores, 2));
  const std::int64_t left = n.integer("left_window_size", -1);
  const std::int64_t right = n.flag("is_causal") ? 0 : n.integer("right_window_size", -1);
  if (std::min(left, right) < -1) fail("the size of a window must be -1, for none, or at least 0");
  if (left >= 0) scores = where(ahead >= -left, scores, never);
  if (right >= 0 && (causal || !n.flag("is_causal"))) scores = where(ahead <= right, scores, never);
  return n.hasInput(6) ? where(keys < alongAxis(n[6], 0, 4), scores, never) : scores;
}

SDVariables attend(N n) {
  const SDVariable query = byHead(n, n[0], "q_num_heads");
  const auto withPast = [&](int now, int past) {
    const SDVariable x = byHead(n, n[now], "kv_num_heads");
    return n.hasInput(past) ? concat({n[past], x}, 2) : x;
  };
  const SDVariable key = withPast(1, 4);
  const SDVariable value = withPast(2, 5);
  const auto forEachQuery = [&](In x) { return repeated(x, 1, Size(query, 1) / Size(x, 1)); };
  const SDVariable scaled = n.has("scale")
                                ? query * n.number("scale")
                                : query * rsqrt(valueOf(n.sameDiff(), Size(query, 3), query.dataType()));

  SDVariables stages = {matmul(scaled, matrixTranspose(forEachQuery(key)))};
  const double cap = n.number("softcap", 0);
  stages.push_back(cap > 0 ? cap * tanh(stages.back() / cap) : stages.back());
  stages.push_back(masked(n, stages.back(), true));
  const bool widens = n.integer("softmax_precision", 0) == onnxNumberOf(DataType::Float64);
  stages.push_back(
      as(softmax(widens ? as(stages.back(), DataType::Float64) : stages.back()), query.dataType()));

  const std::int64_t shown = n.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3)
    fail("attribute \"qk_matmul_output_mode\" is {}, but must be from 0 to 3", shown);
  const SDVariable values = forEachQuery(value);
  const bool startsAtFirstKey = n.flag("is_causal") && !n.hasInput(4) && !n.hasInput(6);
  const SDVariable y =
      widens ? SDVariable()
             : attentionBy(n, softmax(masked(n, stages[1], !startsAtFirstKey)), values, startsAtFirstKey);
  return {asGiven(n, y.empty() ? matmul(stages.back(), values) : y), key, value, stages[shown]};
}

SDVariable rotated(N n) {
  const SDVariable x = byHead(n, n[0], "num_heads");
  const std::int64_t width = n.integer("rotary_embedding_dim", 0);
  const SDVariables parts = width == 0 ? SDVariables{x} : split(x, {width, -1}, 3);
  const auto table = [&](int index) {
    return expandDims(n.hasInput(3) ? gather(n.setting(index), n[3]) : n.setting(index), 1);
  };
  const SDVariable cosine = table(1);
  const SDVariable sine = table(2);

  const int pairAxis = n.flag("interleaved") ? 4 : 3;
  const Sizes pairs = pairAxis == 4 ? Sizes{Size(parts[0], 3) / 2, 2} : Sizes{2, Size(parts[0], 3) / 2};
  const SDVariables z = unstack(reshapeTo(parts[0], joined(sizesOf(x, 0, 3), pairs)), pairAxis);
  const SDVariable turned =
      mergeAxes(stackAlong({cosine * z[0] - sine * z[1], sine * z[0] + cosine * z[1]}, pairAxis), 3, 2);
  return asGiven(n, width == 0 ? turned : concat({turned, parts[1]}, 3));
}

}  // namespace

Table onnxAttention() {
  return {
      {"Attention", attend,
       "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale "
       "softcap "
       "softmax_precision"},
      {"RotaryEmbedding", rotated, "interleaved num_heads rotary_embedding_dim"},
  };
}

}  // namespace dodiff::detail::interchange
