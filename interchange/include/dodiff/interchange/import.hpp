#pragma once

#include <filesystem>

#include "dodiff/interchange/op_mapping.hpp"

namespace dodiff {

/// What to import of a model, and for which inputs.
struct ImportOptions {
  /// Values for some inputs, by name. Each fixes its input's shape. An input that decides a shape, an
  /// attribute or a branch becomes a constant; the others stay placeholders.
  Arrays inputs = {};
  /// Shapes for inputs that the model leaves too open.
  std::map<std::string, Shape> shapes = {};
  /// The values to import, with what they need; by default the model's outputs.
  std::vector<std::string> outputs = {};
  OpMappings mappings = {};
  GraphOptions graph = {};
  std::int64_t maxBytes = std::int64_t{16} << 30;  // of memory for the model's arrays; more is refused
  /// For equal weights of which an ONNX file does not tell whether they were one parameter or two. Unless
  /// this is given, the model runs, but training those weights is an error.
  std::optional<bool> tieEqualWeights = {};
};

/// A model as a graph. Its variables have their names in the model, and getOutputVariables has its outputs.
/// Floating weights become vars, and running statistics states. One error lists all that cannot be imported.
SameDiff importOnnx(const std::filesystem::path& path, const ImportOptions& options = {});

/// The same for a frozen GraphDef, binary or in text.
SameDiff importTensorFlow(const std::filesystem::path& path, const ImportOptions& options = {});

}  // namespace dodiff
