#pragma once

#include <stdexcept>

namespace dodiff {

/// The base of everything that the library throws.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace dodiff
