// Brings the graph of an older file up to date, as text.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace dodiff::detail {

/// Release 0.1 saved batch norms that follow the training flag itself. This gives each a gate, and so keeps
/// its statistics when its gain and bias are not trained. Nothing, if the graph has no such batch norm.
std::optional<std::string> withTrainingGates(std::string_view graph);

}  // namespace dodiff::detail
