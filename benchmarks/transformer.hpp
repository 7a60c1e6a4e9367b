// The network of the workload `transformer`.
#pragma once

#include "layers.hpp"

namespace bench {

struct Transformer {
  static constexpr std::int64_t batch = 16, tokens = 64, width = 128, heads = 4, vocabulary = 96;

  struct Block {
    explicit Block(Model& model) {
      for (int i = 0; i < 4; ++i) norms.push_back(model.var(model.normal({width})));
      project = denseLayers(model, {width, 3 * width}).front();
      merge = denseLayers(model, {width, width}).front();
      mlp = denseLayers(model, {width, 4 * width, width});
    }

    dodiff::SDVariable operator()(dodiff::SDVariable x) const {
      const auto projected =
          reshape(project(layerNorm(x, norms[0], norms[1])), {-1, tokens, 3, heads, width / heads});
      const auto qkv = unstack(permute(projected, {2, 0, 3, 1, 4}));
      x += merge(reshapeLike(permute(attention(qkv[0], qkv[1], qkv[2], {.causal = true}), {0, 2, 1, 3}), x));
      return x + mlp[1](gelu(mlp[0](layerNorm(x, norms[2], norms[3])), {.approximate = true}));
    }

    dodiff::SDVariables norms;
    Dense project, merge;
    std::vector<Dense> mlp;
  };

  explicit Transformer(Model& model)
      : embeddings(model.var(model.normal({vocabulary, width}))),
        positions(model.var(model.normal({tokens, width}))),
        first(model),
        second(model),
        head(denseLayers(model, {width, vocabulary}).front()) {}

  /// For ids [batch, tokens], and the next ids along one axis.
  dodiff::SDVariable loss(const dodiff::SDVariable& ids, const dodiff::SDVariable& next) const {
    const auto logits = head(second(first(gather(embeddings, ids) + positions)));
    return sparseSoftmaxCrossEntropy(reshape(logits, {-1, vocabulary}), next);
  }

  dodiff::SDVariable embeddings, positions;
  Block first, second;
  Dense head;
};

}  // namespace bench
