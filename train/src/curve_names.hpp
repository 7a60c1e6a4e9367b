#pragma once

#include <string_view>

namespace dodiff::detail {

inline constexpr std::string_view lossCurve = "loss";
inline constexpr std::string_view validationPrefix = "validation/";

}  // namespace dodiff::detail
