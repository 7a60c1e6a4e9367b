#pragma once

#include "program/program.hpp"

namespace dodiff::detail {

/// Lets tile programs read the parts of a padding or a join where they lie, if then nothing needs the copy.
void readThroughJoins(Program& program);

}  // namespace dodiff::detail
