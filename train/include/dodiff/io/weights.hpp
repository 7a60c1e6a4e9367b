// A graph's weights are its vars, frozen or not, and its states, such as running statistics. The updaters'
// states and the random counter are not among them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "dodiff/autodiff/same_diff.hpp"

namespace dodiff {

/// Copies of the weights, by name.
Arrays getWeights(const SameDiff& sd);

/// The mismatches of names that are no error.
struct WeightsOptions {
  bool allowMissing = false;  // weights with no array keep their values
  bool allowExtra = false;    // arrays that name no weight are left out
};

/// The names that the options let pass.
struct WeightsReport {
  std::vector<std::string> missing, extra;
};

/// Sets each weight from the array of its name. Floating types are converted. Unless all fit, it sets none,
/// and the error lists those that are missing, extra, or of the wrong shape or type.
WeightsReport setWeights(SameDiff& sd, const Arrays& arrays, const WeightsOptions& options = {});

/// The same from a file of arrays, a saved model or a checkpoint.
WeightsReport loadWeights(SameDiff& sd, const std::filesystem::path& path,
                          const WeightsOptions& options = {});

}  // namespace dodiff
