#pragma once

#include <memory>

#include "dodiff/autodiff/differential_function.hpp"

namespace dodiff::detail {

/// An op that does on other arguments what `original` does, which must be in their graph. It is saved as that
/// op.
std::unique_ptr<DifferentialFunction> reboundOp(const DifferentialFunction& original,
                                                const SDVariables& arguments);

}  // namespace dodiff::detail
