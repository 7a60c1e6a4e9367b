#pragma once

#include "model.hpp"

namespace dodiff::cli {

struct NewHead {
  SameDiff model;
  Names weights;  // of the new layer, without its biases
};

/// The model with new weights, for so many units, in the last layer before the value named `output`. That is
/// a dense layer or a convolution. All variables keep their names, and what follows the layer takes its new
/// width.
NewHead withNewHead(const SameDiff& model, const std::string& output, std::int64_t units, std::uint64_t seed);

}  // namespace dodiff::cli
