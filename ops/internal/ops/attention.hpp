#pragma once

#include "dodiff/autodiff/differential_function.hpp"

namespace dodiff::detail {

/// For a node of attention or of its gradient: the same by products and a softmax, for a format that has no
/// such op. Zeros stand for the statistics, which only the gradient's kernel reads.
SDVariables attentionSpelledOut(const DifferentialFunction& op);

}  // namespace dodiff::detail
