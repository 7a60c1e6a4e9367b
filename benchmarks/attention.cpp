// Causal attention on long sequences, in heads of 64.

#include "workload.hpp"

namespace bench {

using namespace dodiff;

Plan causalAttention(Model& model, std::int64_t heads, std::int64_t tokens, bool withGradients) {
  const auto draw = [&] { return model.feed(model.normal({1, heads, tokens, 64})); };
  const SDVariables qkv = {draw(), draw(), draw()};
  const SDVariable y = attention(qkv[0], qkv[1], qkv[2], {.causal = true});
  if (!withGradients) return model.forward(y);
  SDVariables outputs = vjp({y}, qkv, {draw()});
  outputs.insert(outputs.begin(), y);
  return model.forward(outputs);
}

std::vector<Workload> attentions() {
  return {{"attention_1k", [](Model& model) { return causalAttention(model, 12, 1024, false); }},
          {"attention_4k", [](Model& model) { return causalAttention(model, 12, 4096, false); }},
          {"attention_4k_gradient", [](Model& model) { return causalAttention(model, 8, 4096, true); }}};
}

}  // namespace bench
