#pragma once

#include "program/back_end.hpp"

namespace dodiff::detail {

/// Runs each step as a call of precompiled loops, on the library's threads.
const BackEnd& cpuBackEnd();

}  // namespace dodiff::detail
