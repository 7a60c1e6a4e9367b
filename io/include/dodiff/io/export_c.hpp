#pragma once

#include <filesystem>

#include "dodiff/autodiff/plan.hpp"
#include "dodiff/autodiff/same_diff.hpp"

namespace dodiff {

/// Writes a plan as C99 that needs only libm: NAME.c and NAME.h, where NAME is the stem of `source`. They
/// declare NAME_WORKSPACE_BYTES, in capitals, and
///   int NAME(const T* feed..., T* output..., void* workspace);
/// with the feeds in the order of their names. It returns 0, or a code for what a plan would have thrown.
/// Vars and states are embedded with the values that they have now.
///
/// Throws one error that lists the plan's complex values, users' ops, random draws and updates, if it has
/// any. Then no file is written.
void exportC(SameDiff& sd, const PlanSpec& spec, const std::filesystem::path& source);

}  // namespace dodiff
