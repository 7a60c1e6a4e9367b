// Telling the ops and rules that users wrote from the built-in ones, of which transforms may assume more.
#pragma once

#include <memory>

#include "autodiff/region.hpp"

namespace dodiff::detail {

/// The op on other arguments, in its own class. Null for a user's class: that has no way to make itself, and
/// one that derives from ours would come back as ours.
std::unique_ptr<DifferentialFunction> remadeOp(const DifferentialFunction& original,
                                               const SDVariables& arguments, const Attributes& attributes);

/// Whether a user wrote the node's class, which may derive from one of ours, or its custom gradient.
bool isUsers(const Node& node);

/// Whether that is so of the node, or of one that a gradient meets in its body. Such a rule need not be
/// linear, as one that clips is not, nor the derivative of anything.
bool hasUsersRule(const Node& node);

}  // namespace dodiff::detail
