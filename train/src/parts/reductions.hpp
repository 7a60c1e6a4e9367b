// The ops that combine all of a batch's examples, but not by a plain sum, from totals that are no larger than
// their results.
#pragma once

#include "parts/crossings.hpp"

namespace dodiff::detail::parts {

/// A variable as a part has it, and as the whole batch does. Either may be empty, to be made from the other.
struct Images {
  SDVariable part, whole;
};

/// The examples that a node combines.
struct Reduced {
  SDVariable x;  // a part's
  int exampleAxis;
  SDVariable count;  // of the whole's elements along the node's axes, in Int64; empty if it has none
};

/// For a node of Role::Reduction: those of its outputs. `epsilon` is a standardize's, as the whole has it.
std::vector<Images> reducedInParts(const Node& node, const Reduced& given, const SDVariable& epsilon);

}  // namespace dodiff::detail::parts
