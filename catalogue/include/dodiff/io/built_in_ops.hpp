#pragma once

#include "dodiff/autodiff/op_registry.hpp"

namespace dodiff {

/// Every op of the library, by which load makes them. Yours go into a registry of their own.
const OpRegistry& builtInOps();

}  // namespace dodiff
