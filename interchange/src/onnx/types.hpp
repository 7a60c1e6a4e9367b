// ONNX's numbers for the types.
#pragma once

#include "graph_data.hpp"

namespace dodiff::detail::interchange {

inline constexpr std::int64_t onnxFloat16 = 10;
inline constexpr std::int64_t onnxBfloat16 = 16;

/// These are widened to Float32.
inline bool isHalf(std::int64_t number) { return number == onnxFloat16 || number == onnxBfloat16; }

std::variant<DataType, Unsupported> fromOnnxType(std::int64_t number);
/// Throws on a type that dodiff lacks.
DataType onnxType(std::int64_t number);
std::int64_t onnxNumberOf(DataType type);

}  // namespace dodiff::detail::interchange
