// The limits on branches and loops within each other. Building, planning and differentiating recurse into
// bodies.
#pragma once

namespace dodiff::detail {

/// Throws if so many levels are more than any graph may have.
void requireNestingDepth(int depth);

/// Throws if this thread's stack has too little left for the work on one more body.
void requireStackForBody();

}  // namespace dodiff::detail
