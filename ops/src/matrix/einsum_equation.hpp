#pragma once

#include <string_view>
#include <vector>

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

/// One for each axis. A letter is its character code; the axes of an ellipsis count back from -1, its last.
using Labels = std::vector<int>;

struct EinsumEquation {
  /// Throws unless the text is an equation for operands of these ranks.
  EinsumEquation(std::string_view text, const SDVariables& variables);

  std::vector<Labels> operands;
  Labels result;
};

}  // namespace dodiff::detail
