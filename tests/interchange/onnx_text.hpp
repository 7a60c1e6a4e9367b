// Models for tests, written in ONNX's own text syntax.
#pragma once

#include <dodiff/interchange.hpp>
#include <onnx/onnx_pb.h>

#include "support/files.hpp"
#include "support/support.hpp"

namespace dodiff::test {

/// A graph, and any functions after it.
onnx::ModelProto modelOf(const std::string& text, int opset = 17);

SameDiff imported(const onnx::ModelProto& model, const ImportOptions& options = {});
inline SameDiff imported(const std::string& text, const ImportOptions& options = {}) {
  return imported(modelOf(text), options);
}

onnx::ModelProto modelIn(const std::filesystem::path& path);

}  // namespace dodiff::test
