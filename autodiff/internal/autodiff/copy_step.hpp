#pragma once

#include "autodiff/kernel.hpp"
#include "linalg/walk/walk.hpp"

namespace dodiff::detail {

/// Copies windows of a step's inputs to windows of its outputs.
struct CopyStep {
  struct Part {
    TensorType type;  // of the windows
    std::size_t input;
    Window from;
    std::size_t output;
    Window to;
  };

  std::vector<Part> parts;
};

std::shared_ptr<Step> stepOf(CopyStep copy);

}  // namespace dodiff::detail
