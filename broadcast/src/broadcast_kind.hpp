#pragma once

#include "aligned_function.hpp"

namespace dodiff::detail {

/// A member of the broadcast family.
struct BroadcastKind {
  OpDefinition definition;
  AlignedFunction function;
};

const BroadcastKind& broadcastKind(OpType type, int number);

}  // namespace dodiff::detail
