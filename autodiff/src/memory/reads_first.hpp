#pragma once

#include "program/program.hpp"

namespace dodiff::detail {

/// Lets each edit wait for the other readers of its input, unless they need its result. Otherwise the order
/// stays.
void putReadsFirst(Program& program);

}  // namespace dodiff::detail
