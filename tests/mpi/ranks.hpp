// Comparing the ranks of a test, by MPI's own calls.
#pragma once

#include <dodiff/mpi.hpp>

#include "train/split_models.hpp"

namespace dodiff::test {

inline int rank() { return mpi::world().rank(); }
inline int rankCount() { return mpi::world().size(); }
inline bool isLastRank() { return rank() == rankCount() - 1; }

/// Each rank's.
std::vector<std::string> fromAll(const std::string& own);

/// Whether all ranks have the same text, or the same bits.
bool isOfAll(const std::string& text);
bool isOfAll(const Arrays& arrays);

/// Whether all ranks throw the same Error, which has this text in it.
Report allRefuse(const std::function<void()>& action, const std::string& text);

inline void onAllRanks(TrainingConfig& config) { config.cluster = mpi::world(); }

}  // namespace dodiff::test
