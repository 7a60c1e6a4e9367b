#pragma once

#include <memory>

#include "transforms/rewriter.hpp"

namespace dodiff::detail {

/// The op on other arguments, in its own class. Null for a user's class: that has no way to make itself, and
/// one that derives from ours would come back as ours.
std::unique_ptr<DifferentialFunction> remadeOp(const DifferentialFunction& original,
                                               const SDVariables& arguments, const Attributes& attributes);

/// That, or else a wrapper that does on these arguments what `original` does, and is saved as that op. The
/// replacements are for any other variables that its rule reads.
std::unique_ptr<DifferentialFunction> reboundOp(const DifferentialFunction& original,
                                                const SDVariables& arguments, const Attributes& attributes,
                                                std::shared_ptr<const Replacements> replacements);

}  // namespace dodiff::detail
