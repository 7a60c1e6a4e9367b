// Attention and its gradient, one query at a time.

#include "c_source/c_steps.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

/// Leaves the query's weights in `weights`, with -1 for the keys that are hidden from it.
constexpr const char* weighing = R"(
const ptrdiff_t row = head * queries + i, seen = i + reach + 1 < keys ? i + reach + 1 : keys;
double largest = -INFINITY, sum = 0;
for (ptrdiff_t k = 0; k < seen; ++k) {
  const $T bias = $bias;
  double score = 0;
  for (ptrdiff_t j = 0; j < width; ++j) score += (double)query[i * queryRow + j] * $scale * key[k * keyRow + j];
  weights[k] = bias == -INFINITY ? bias : ($T)(($T)score + bias);
  if (weights[k] > largest) largest = weights[k];
}
for (ptrdiff_t k = 0; k < seen; ++k) {
  weights[k] = weights[k] == -INFINITY ? -1 : exp(weights[k] - largest);
  if (weights[k] != -1) sum += weights[k];
}
)";

constexpr const char* mixing = R"(
for (ptrdiff_t j = 0; j < valueWidth; ++j) sums[j] = 0;
for (ptrdiff_t k = 0; k < seen; ++k) {
  for (ptrdiff_t j = 0; j < valueWidth && weights[k] != -1; ++j) sums[j] += weights[k] / sum * value[k * valueRow + j];
}
for (ptrdiff_t j = 0; j < valueWidth; ++j) out0[row * valueWidth + j] = ($T)sums[j];
const double statistics[2] = {sum == 0 ? 0 : largest, sum == 0 ? 1 : sum};
memcpy(out1 + 2 * row, statistics, sizeof statistics);)";

constexpr const char* clearing = R"(
double* ofValues = ofKeys + keys * width;
for (ptrdiff_t j = 0; j < keys * (width + valueWidth); ++j) ofKeys[j] = 0;
)";

constexpr const char* passingBack = R"(
double mean = 0;
for (ptrdiff_t j = 0; j < valueWidth; ++j) mean += (double)upstream[i * upstreamRow + j] * in7[row * valueWidth + j];
for (ptrdiff_t j = 0; j < width; ++j) sums[j] = 0;
for (ptrdiff_t k = 0; k < seen; ++k) {
  double slope = -mean;
  if (weights[k] == -1) continue;
  for (ptrdiff_t j = 0; j < valueWidth; ++j) {
    slope += (double)upstream[i * upstreamRow + j] * value[k * valueRow + j];
    ofValues[k * valueWidth + j] += weights[k] / sum * upstream[i * upstreamRow + j];
  }
  slope *= weights[k] / sum * $scale;
  for (ptrdiff_t j = 0; j < width; ++j) {
    sums[j] += slope * key[k * keyRow + j];
    ofKeys[k * width + j] += slope * query[i * queryRow + j];
  }
}
for (ptrdiff_t j = 0; j < width; ++j) out0[row * width + j] = ($T)sums[j];)";

constexpr const char* storing = R"(
for (ptrdiff_t j = 0; j < keys * width; ++j) out1[head * keys * width + j] = ($T)ofKeys[j];
for (ptrdiff_t j = 0; j < keys * valueWidth; ++j) out2[head * keys * valueWidth + j] = ($T)ofValues[j];
)";

}  // namespace

CCode cCodeOf(const AttentionSpec& attention, const CStep& /*step*/) {
  using enum AttentionSpec::Input;
  const auto startOf = [&](AttentionSpec::Input input) {
    const Window& window = attention.windows[input];
    std::string text = fmt::format("{}", window.offset);
    std::int64_t inner = 1;
    for (int axis = attention.heads.rank() - 1; axis >= 0; inner *= attention.heads[axis--]) {
      if (window.strides[axis] != 0 && attention.heads[axis] > 1 && inner != 0)
        text += fmt::format(" + head / {} % {} * {}", inner, attention.heads[axis], window.strides[axis]);
    }
    return text;
  };
  const auto pitchOf = [&](AttentionSpec::Input input) {
    return attention.windows[input].strides.empty() ? 0 : attention.windows[input].strides.end()[-2];
  };
  std::string matrices;
  for (const auto& [input, name] :
       {std::pair(Query, "query"), {Key, "key"}, {Value, "value"}, {Upstream, "upstream"}}) {
    if (!attention.windows[input].strides.empty())
      matrices += fmt::format("const $T* {} = in{} + ({});\n", name, static_cast<int>(input), startOf(input));
  }
  std::string bias = "0";
  if (attention.maskType) {
    bias = fmt::format("in3[{} + i * {} + k * {}]{}", startOf(Mask), pitchOf(Mask),
                       attention.windows[Mask].strides.back(),
                       attention.maskType == DataType::Bool ? " ? 0 : -INFINITY" : "");
  }
  const bool back = attention.isGradient;
  return {.type = attention.type,
          .text = fmt::format("for (ptrdiff_t head = 0; head < heads; ++head) {{\n{}{}"
                              "for (ptrdiff_t i = 0; i < queries; ++i) {{{}{}\n}}{}\n}}",
                              matrices, back ? clearing : "", weighing, back ? passingBack : mixing,
                              back ? storing : ""),
          .sizes = {{"heads", attention.heads.elementCount()},
                    {"queries", attention.queries},
                    {"keys", attention.keys},
                    {"width", attention.width},
                    {"valueWidth", attention.valueWidth},
                    {"reach", attention.reach},
                    {"queryRow", pitchOf(Query)},
                    {"keyRow", pitchOf(Key)},
                    {"valueRow", pitchOf(Value)},
                    {"upstreamRow", pitchOf(Upstream)}},
          .words = {{"bias", bias}, {"scale", cLiteral(DataType::Float64, &attention.scale)}},
          .scratch = {{"weights", "double", attention.keys},
                      {"sums", "double", std::max(attention.width, attention.valueWidth)},
                      {"ofKeys", "double", attention.keys * (attention.width + attention.valueWidth)}}};
}

}  // namespace dodiff::detail
