#pragma once

#include <memory>

#include "transforms/rewriter.hpp"

namespace dodiff::detail {

/// An op that does on other arguments what `original` does, which must be in their graph. It is saved as that
/// op. The replacements are for any other variables that its rule reads.
std::unique_ptr<DifferentialFunction> reboundOp(const DifferentialFunction& original,
                                                const SDVariables& arguments,
                                                std::shared_ptr<const Replacements> replacements);

}  // namespace dodiff::detail
