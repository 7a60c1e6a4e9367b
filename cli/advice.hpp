#pragma once

#include <string>
#include <string_view>

namespace dodiff::cli {

/// A message of the library's, with the program's flags in place of the options that it names.
std::string inTermsOfFlags(std::string_view message);

}  // namespace dodiff::cli
