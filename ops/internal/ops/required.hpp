#pragma once

#include <string>

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

/// x, if every element of the Bool `condition` is true when it runs. Otherwise an error that names x and
/// goes on with `demand`, such as "must be positive".
SDVariable required(const SDVariable& x, const SDVariable& condition, const std::string& demand);

}  // namespace dodiff::detail
