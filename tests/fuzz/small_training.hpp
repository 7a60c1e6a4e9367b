#pragma once

#include <dodiff/dodiff.hpp>

namespace dodiff::test {

/// Three epochs of two steps, with early stopping, which has a state for a checkpoint to keep.
inline void trainSmallModel(const Listener& listener) {
  SameDiff sd;
  const SDVariable x = sd.placeHolder("x", DataType::Float32, {-1});
  const Arrays data = {{"x", NDArray::range(0, 3)}};
  fit(sd, data,
      {.loss = mean(x * sd.var("w", NDArray::scalar(1.0F))),
       .updater = Sgd{},
       .epochs = 3,
       .batchSize = 2,
       .validation = data,
       .listeners = {earlyStopping(), listener}});
}

}  // namespace dodiff::test
