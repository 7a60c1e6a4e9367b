// The data that the train command is given.
#pragma once

#include "commands.hpp"

namespace dodiff::cli {

struct Examples {
  Arrays inputs;
  std::optional<NDArray> labels = {};  // none if the loss is the model's own
};

/// With an array for each of `inputs`.
Examples examplesFor(const SameDiff& model, const SDVariables& inputs, const ModelSource& source,
                     const TrainOptions& options);

/// With the shape of each example made that of `wanted`, if they have as many elements.
NDArray shapedAs(const NDArray& array, const Shape& wanted);

}  // namespace dodiff::cli
