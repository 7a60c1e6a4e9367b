// A few rows of a large table, and lines as long as a vocabulary.

#include "workload.hpp"

namespace bench {

using namespace dodiff;

/// The table starts at 0, so that no file of it need go to a peer. The ids move on in each step, so that the
/// rows are not in the cache.
Plan embeddingStep(Model& model, std::int64_t rows, const Updater& updater, bool lazy) {
  const SDVariable table = model.var(NDArray::zeros({rows, 64}));
  const SDVariable ids = model.state(model.integers({256}, rows, DataType::Int64));
  const SDVariable loss = sum(square(gather(table, ids) - model.feed(model.normal({256, 64}))));
  std::vector<Update> updates = minimize(loss, updater, {.lazy = lazy});
  updates.push_back({ids, mod(ids + 7919, rows)});
  return model.updating(updates, {loss});
}

std::vector<Workload> tables() {
  return {
      {"embedding_sgd", [](Model& model) { return embeddingStep(model, 1000000, Sgd{0.01}); }},
      {"embedding_adagrad", [](Model& model) { return embeddingStep(model, 1000000, AdaGrad{0.01}); }},
      {"embedding_lazy_adam", [](Model& model) { return embeddingStep(model, 1000000, Adam{0.01}, true); }},
      {"cumsum",
       [](Model& model) { return model.forward(cumsum(model.feed(model.normal({1000, 1000})), 1)); }},
      {"cumprod",
       [](Model& model) { return model.forward(cumprod(model.feed(model.normal({1000, 1000})), 1)); }},
      {"top_k",
       [](Model& model) { return model.forward(topK(model.feed(model.normal({16, 50257})), 50).values); }}};
}

}  // namespace bench
