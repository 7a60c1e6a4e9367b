// What a plan says about itself. Each of these prints as a table.
#pragma once

#include <cstddef>
#include <iosfwd>
#include <source_location>
#include <string>
#include <vector>

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff {

struct PlanStep;

/// The steps inside a loop or a branch.
struct PlanBody {
  std::string role;  // "step" of a scan; "condition" or "body" of a while loop; "true" or "false" of a cond;
                     // or another
  std::vector<PlanStep> steps;
};

/// One call of a kernel, or a whole loop or branch.
struct PlanStep {
  std::vector<std::string> opNames;  // of the nodes that it computes; "copy" if it only moves a result
  std::string variable;              // its first output
  TensorType type;
  bool backward;  // a gradient rule made it
  /// The line that made it or, if backward, the op that it came from; 0 if unknown.
  std::source_location location;
  std::vector<PlanBody> bodies = {};

  /// In a profile: how often it ran in the last run, and for how long in all.
  std::int64_t calls = 0;
  double seconds = 0;
};

/// The steps are in the order that they run.
struct PlanDescription {
  std::vector<PlanStep> steps;
  std::size_t arenaBytes;  // all the memory for values that the steps compute, outputs included
  std::size_t liveBytes;   // the most of it that is in use at once
};

/// Times are by the wall clock.
struct PlanProfile {
  /// The median over the runs.
  double secondsOf(std::size_t step) const;

  std::vector<PlanStep> steps;

  /// For each run, the seconds from the profile's start to that of each step, and to the end of the last.
  std::vector<std::vector<double>> runs;
};

std::ostream& operator<<(std::ostream& stream, const PlanDescription& description);

/// The slowest steps first.
std::ostream& operator<<(std::ostream& stream, const PlanProfile& profile);

}  // namespace dodiff
