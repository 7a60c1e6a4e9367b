#pragma once

#include "program/program.hpp"

namespace dodiff::detail {

/// Gives a step of its own to the check of the indices of each scatter into a variable's new value. What is
/// left cannot fail, so it may run in the variable itself.
void separateIndexChecks(Program& program);

}  // namespace dodiff::detail
