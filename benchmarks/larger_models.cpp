// Causal attention on long sequences, in heads of 64; and published models, through ONNX.

#ifdef DODIFF_HAS_INTERCHANGE
#include <dodiff/interchange.hpp>
#endif

#include "workload.hpp"

namespace bench {

using namespace dodiff;

Plan causalAttention(Model& model, std::int64_t heads, std::int64_t tokens, bool withGradients) {
  const auto draw = [&] { return model.feed(model.normal({1, heads, tokens, 64})); };
  const SDVariables qkv = {draw(), draw(), draw()};
  const SDVariable y = attention(qkv[0], qkv[1], qkv[2], {.causal = true});
  if (!withGradients) return model.forward(y);
  SDVariables outputs = vjp(y, qkv, draw());
  outputs.insert(outputs.begin(), y);
  return model.forward(outputs);
}

std::vector<Workload> largerModels([[maybe_unused]] bool hasFiles) {
  std::vector<Workload> all = {
      {"attention_1k", [](Model& model) { return causalAttention(model, 12, 1024, false); }},
      {"attention_4k", [](Model& model) { return causalAttention(model, 12, 4096, false); }},
      {"attention_4k_gradient", [](Model& model) { return causalAttention(model, 8, 4096, true); }}};
#ifdef DODIFF_HAS_INTERCHANGE
  if (!hasFiles) return all;
  const auto imported = [](const Model& model) {
    SameDiff sd = importOnnx(model.folder() / "model.onnx");
    return sd.compile(
        {.feeds = loadArrays(model.folder() / "feeds.npz"), .outputs = sd.getOutputVariables()});
  };
  for (const char* name : {"resnet18_1", "resnet18_8", "minilm"}) all.push_back({name, imported});
  // Rounding moves a few activations to the next code, and the layers after them follow.
  all.push_back({.name = "minilm_int8", .build = imported, .tolerance = 0.03});
#endif
  return all;
}

}  // namespace bench
