#pragma once

#include "graph_data.hpp"

namespace dodiff::detail::interchange {

/// By TensorFlow's number. Its 8-bit quantised types are plain bytes here. Throws on a type that dodiff
/// lacks.
DataType tensorFlowType(std::int64_t number);

}  // namespace dodiff::detail::interchange
