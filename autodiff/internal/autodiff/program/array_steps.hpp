// The steps that ops of any module may describe, beside tile programs and products.
#pragma once

#include <variant>

#include "autodiff/kernel.hpp"
#include "autodiff/program/indexed_steps.hpp"
#include "autodiff/program/matrix_step.hpp"
#include "autodiff/program/window_steps.hpp"
#include "linalg/attention/attention.hpp"
#include "linalg/reduce/summation.hpp"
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
  std::size_t zeroedBytes = 0;  // of the first output, before the parts are copied
};

using ArrayStep = std::variant<CopyStep, SumSpec, GatherStep, ScatterStep, ConvolutionStep, PoolingStep,
                               MatrixStep, AttentionSpec>;

std::shared_ptr<Step> stepOf(ArrayStep work);

}  // namespace dodiff::detail
