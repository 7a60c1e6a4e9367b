// Most exporters spell attention out as two products around a softmax. That becomes the op, which needs no
// array of scores. The nodes in between stay in the graph, and run only if something else reads them.
#pragma once

#include "import/mapping.hpp"

namespace dodiff::detail::interchange {

/// The attention whose weights these are, with a causal mask added if asked; or else an empty handle.
SDVariable attentionBy(N n, In weights, In value, bool causal = false);

/// matmul, unless it is the last step of an attention.
SDVariable productOrAttention(N n, In a, In b);

/// The same for the node's einsum.
SDVariable einsumOrAttention(N n);

}  // namespace dodiff::detail::interchange
