#pragma once

#include <onnx/onnx_pb.h>

#include "graph_data.hpp"
#include "model_bytes.hpp"

namespace dodiff::detail::interchange {

/// Reads a model's arrays, from its own file or from others in its folder.
class TensorReader {
 public:
  TensorReader(std::filesystem::path model, ArrayBudget& budget)
      : model_(std::move(model)), budget_(budget) {}

  std::variant<NDArray, Unsupported> read(const onnx::TensorProto& tensor);

 private:
  NDArray readStored(const onnx::TensorProto& tensor, const Shape& shape, DataType type);
  NDArray readExternal(const onnx::TensorProto& tensor, const Shape& shape, DataType type);
  NDArray readListed(const onnx::TensorProto& tensor, const Shape& shape, DataType type);

  std::filesystem::path model_;
  ArrayBudget& budget_;
};

}  // namespace dodiff::detail::interchange
