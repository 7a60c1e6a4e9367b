#pragma once

#include <dodiff/dodiff.hpp>

namespace dodiff::test {

/// A classifier with all that a resumed run could get wrong: dropout, also inside a loop, running statistics,
/// a schedule, shuffles, a short last batch, and early stopping that goes back to earlier weights.
struct NoisyModel {
  NoisyModel() {
    const SDVariable x = sd.placeHolder("x", DataType::Float32, {-1, 4, 3});
    const SDVariable y = sd.placeHolder("y", DataType::Int64, {-1});
    const SDVariable last = layers::gru(dropout(x, 0.1), "gru", 8).hidden;
    const SDVariable noisy =
        scan({last}, {},
             [](const SDVariables& carry, const SDVariables&) { return Scanned{{dropout(carry[0], 0.1)}}; },
             {.length = 2})
            .carry[0];
    const SDVariable logits = layers::dense(layers::batchNorm(noisy, "norm"), "out", 3);
    sd.setLossVariables({sparseSoftmaxCrossEntropy(logits, y)});
    accuracy(logits, y).rename("accuracy");
  }

  /// Random labels, so that the validation loss soon rises.
  static Arrays examples(std::int64_t count, std::uint64_t seed) {
    SameDiff maker;
    return {{"x", NDArray::normal({count, 4, 3}, 1, seed)},
            {"y", argmax(maker.constant(NDArray::normal({count, 3}, 1, seed + 1)), 1).eval()}};
  }

  /// 5 batches an epoch.
  History train(std::vector<Listener> listeners, std::int64_t epochs = 8, std::int64_t patience = 3) {
    listeners.push_back(earlyStopping({.patience = patience}));
    return fit(sd, examples(37, 0),
               {.updater = AmsGrad{.learningRate = 0.05, .schedule = warmUp(3, cosineDecay(100, 0.1))},
                .minimize = {.clipNorm = 1},
                .epochs = epochs,
                .batchSize = 8,
                .validation = examples(10, 2),
                .metrics = {{"accuracy", sd.getVariable("accuracy")}},
                .listeners = listeners,

                .cluster = cluster});
  }

  SameDiff sd{{.seed = 7}};
  Cluster cluster;
};

}  // namespace dodiff::test
