// Running a few ops on arrays at once, with no plan.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>

#include "dodiff/autodiff/sd_variable.hpp"

#include "linalg/errors/call_site.hpp"

namespace dodiff::detail {

/// What errors call an argument: "a", "b" and so on.
std::string nameOfArray(std::size_t place);

/// `function` of the arrays, in a new one. It is built on placeholders, and each node's prepared kernel is
/// run. The kernels are kept for the next call that has the same function's name, settings, types and shapes.
/// So those must decide all that it builds, and the name must be a literal.
///
/// With `mayOverwrite`, the result may be in the first array's buffer, if nothing can fail on the way.
NDArray callOnArrays(const CallSite& site, std::span<const NDArray> arrays, std::span<const int> settings,
                     const std::function<SDVariable(const SDVariables&)>& function,
                     bool mayOverwrite = false);

}  // namespace dodiff::detail
