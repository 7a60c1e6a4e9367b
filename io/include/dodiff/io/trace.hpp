#pragma once

#include <string>

#include "dodiff/autodiff/plan_description.hpp"

namespace dodiff {

/// A profile as JSON in the Trace Event format, which Perfetto and chrome://tracing open.
std::string toTrace(const PlanProfile& profile);

}  // namespace dodiff
