// How far a call of fit has come: with the graph's vars and states, all that it needs to go on.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "dodiff/autodiff/same_diff.hpp"
#include "dodiff/train/history.hpp"

namespace dodiff::detail {

/// Sums of the loss and of each metric, with each batch weighted by its examples.
struct Totals {
  std::vector<double> sums;
  std::int64_t examples = 0;

  double mean(std::size_t figure) const { return sums[figure] / static_cast<double>(examples); }
};

struct Progress {
  std::map<std::string, std::int64_t> settings;  // what decides the batches, so that a resumed run must match
  std::int64_t batch = 0;                        // how many of this epoch's are done
  std::int64_t step = 0;
  double loss = 0;
  Totals totals;
  History history;
};

/// With the first so many variables of the graph.
void saveCheckpoint(const SameDiff& sd, std::size_t variableCount, const Progress& progress,
                    const Arrays& listenerStates, const std::filesystem::path& path);

/// Sets the vars, the states and `progress`, or throws and sets none. Returns the listeners' states.
Arrays restoreCheckpoint(SameDiff& sd, Progress& progress, std::int64_t batchCount,
                         const std::filesystem::path& path);

}  // namespace dodiff::detail
