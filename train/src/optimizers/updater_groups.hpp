#pragma once

#include <vector>

#include "dodiff/train/minimize.hpp"

namespace dodiff::detail {

/// Which updater each trained var has.
struct UpdaterGroups {
  /// The vars that are in none of the groups make one more. Throws on a bad setting, or a bad group.
  UpdaterGroups(const SDVariables& trained, const Updater& usual, const std::vector<UpdaterGroup>& groups);

  std::vector<Updater> updaters;    // of the groups
  std::vector<std::size_t> places;  // for each var, that of its group
};

}  // namespace dodiff::detail
