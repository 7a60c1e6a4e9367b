#pragma once

#include <string>

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

/// x, if every element of the Bool `condition` is true when it runs. Otherwise an error that names x and
/// goes on with `demand`, such as "must be positive".
SDVariable required(const SDVariable& x, const SDVariable& condition, const std::string& demand);

/// x, if every element of the floating or complex `residue` is 0 or NaN when it runs. Otherwise an error with
/// this message.
SDVariable unlessResidue(const SDVariable& x, const SDVariable& residue, const std::string& message);

/// x, if the Bool scalar `holds` is true when it runs. Otherwise an error with this message, in which each
/// "{}" stands for the next element of the Float64 `figures`.
SDVariable unlessFailed(const SDVariable& x, const SDVariable& holds, const SDVariable& figures,
                        const std::string& message);

}  // namespace dodiff::detail
