#pragma once

#include <filesystem>

#include "dodiff/interchange/op_mapping.hpp"

namespace dodiff {

/// What exportOnnx needs beside the graph.
struct ExportOptions {
  OpMappings mappings = {};  // for ops of your own
  /// The ONNX file that the graph came from, to keep its metadata, its names for open sizes, and the inputs
  /// that nothing reads.
  std::filesystem::path original = {};
};

/// Writes what computes the outputs, as it does outside training, with the present values of the vars. One
/// error lists all that ONNX cannot express. An earlier file at that path stays whole until the new one is.
void exportOnnx(const SDVariables& outputs, const std::filesystem::path& path,
                const ExportOptions& options = {});

}  // namespace dodiff
