// A transform may build a graph on what it knows of some variables: that two are equal, or what an index is.
// It then marks its result, so that nothing which would make that untrue goes unnoticed.
#pragma once

#include <string>
#include <vector>

#include "autodiff/region.hpp"

namespace dodiff::detail {

struct Premise {
  /// These cannot be replaced or made vars, and no derivative can be taken in them.
  VariableList pinned = {};
  std::string reason = {};  // for the error, in which it follows the name of one of those

  /// These must turn out to have these shapes.
  std::vector<std::pair<const Variable*, Shape>> shaped = {};

  /// Whether it counts on all that those compute from fixed constants and shapes. Nothing of that can be
  /// replaced.
  bool readsConstants = false;
};

/// Whether a premise may count on a variable's value. A constant that can have a gradient may yet become a
/// var.
bool isFixedConstant(const Variable& variable);

/// x's value.
SDVariable onPremise(const SDVariable& x, const Premise& premise);

/// Throws if the node pins a variable that is to change.
void requireUnpinned(const Node& node, const std::function<bool(const Variable*)>& changes);

}  // namespace dodiff::detail
