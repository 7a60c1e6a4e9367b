// The back end that writes a plan as C99.
#pragma once

#include <string>

#include "dodiff/autodiff/plan.hpp"

namespace dodiff::detail {

struct CSource {
  std::string header, source;
};

/// The texts of NAME.h and NAME.c. Throws on a name that C cannot take, and on a plan that it cannot express.
CSource cSourceOf(const Graph& graph, const PlanSpec& spec, const std::string& name);

}  // namespace dodiff::detail
