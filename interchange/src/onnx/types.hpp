// ONNX's numbers for the types.
#pragma once

#include "graph_data.hpp"

namespace dodiff::detail::interchange {

std::variant<DataType, Unsupported> fromOnnxType(std::int64_t number);
/// Throws on a type that dodiff lacks.
DataType onnxType(std::int64_t number);
std::int64_t onnxNumberOf(DataType type);

}  // namespace dodiff::detail::interchange
