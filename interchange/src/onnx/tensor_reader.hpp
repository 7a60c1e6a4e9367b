#pragma once

#include <onnx/onnx_pb.h>

#include "graph_data.hpp"
#include "model_bytes.hpp"

namespace dodiff::detail::interchange {

/// Reads a model's arrays, from its own file or from others in its folder.
class TensorReader {
 public:
  TensorReader(const std::filesystem::path& model, std::int64_t maxBytes)
      : folder_(std::filesystem::absolute(model).parent_path()), model_(model), budget_(maxBytes) {}

  std::variant<NDArray, Unsupported> read(const onnx::TensorProto& tensor);

 private:
  NDArray readExternal(const onnx::TensorProto& tensor, const Shape& shape, DataType type);
  NDArray readListed(const onnx::TensorProto& tensor, const Shape& shape, DataType type);
  std::filesystem::path pathOf(const std::string& location) const;

  std::filesystem::path folder_, model_;
  ArrayBudget budget_;
};

}  // namespace dodiff::detail::interchange
