#pragma once

#include "dodiff/autodiff/op_registry.hpp"

namespace dodiff {

/// Every op of the library. Copy it to add your own.
const OpRegistry& builtInOps();

}  // namespace dodiff
