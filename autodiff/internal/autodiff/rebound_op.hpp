#pragma once

#include <memory>

#include "autodiff/rewriter.hpp"

namespace dodiff::detail {

/// What remadeOp gives, or else a wrapper that does on these arguments what `original` does, and is saved as
/// that op. The replacements are for any other variables that its rule reads.
std::unique_ptr<DifferentialFunction> reboundOp(const DifferentialFunction& original,
                                                const SDVariables& arguments, const Attributes& attributes,
                                                std::shared_ptr<const Replacements> replacements);

}  // namespace dodiff::detail
