// What an exported function returns where a plan would throw.
#pragma once

#include <array>
#include <string_view>

namespace dodiff::detail {

struct CStatus {
  std::string_view name, meaning;
};

/// They are numbered from 1. Callers in other languages go by the numbers, so a new one comes last.
inline constexpr std::array<CStatus, 8> cStatuses = {{
    {"BAD_INDEX", "an index or a class label is out of range"},
    {"DIVISION_BY_ZERO", "an integer is divided by 0"},
    {"NOT_POSITIVE_DEFINITE", "a matrix has no Cholesky factor"},
    {"SINGULAR", "the matrix of a solve is singular"},
    {"NEGATIVE_DETERMINANT", "the logarithm of a negative determinant is asked for"},
    {"TOO_MANY_ITERATIONS", "a loop's condition is still true after maxIterations"},
    {"UNMET_REQUIREMENT", "a value is not one that its op or its gradient takes"},
    {"NO_CONVERGENCE", "eigenvalues or singular values could not be found"},
}};

}  // namespace dodiff::detail
