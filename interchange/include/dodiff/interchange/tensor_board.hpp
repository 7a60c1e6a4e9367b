#pragma once

#include <filesystem>

#include "dodiff/train/listeners.hpp"

namespace dodiff {

/// What tensorBoard writes beside the history.
struct TensorBoardOptions {
  std::int64_t everySteps = 10;  // how often "batch/loss" is written; 0 for never
  bool histograms = true;        // of the vars, after each epoch
};

/// Writes an event file into a folder, which it makes if need be. Each curve of the history is a scalar by
/// epoch, and "batch/loss" one by step.
Listener tensorBoard(const std::filesystem::path& folder, const TensorBoardOptions& options = {});

}  // namespace dodiff
