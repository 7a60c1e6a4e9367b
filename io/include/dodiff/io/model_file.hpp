#pragma once

#include <filesystem>

#include "dodiff/autodiff/op_registry.hpp"
#include "dodiff/autodiff/same_diff.hpp"

namespace dodiff {

/// Writes the whole graph, with the values of its variables and states, as one safetensors file. An earlier
/// file at that path stays whole until the new one is. No plan may update the graph meanwhile. The extension
/// of another format, such as .onnx, is refused.
void save(const SameDiff& sd, const std::filesystem::path& path);

/// Reads a saved model, or the model in a checkpoint. Ops of your own are made by the factories in `ownOps`.
SameDiff load(const std::filesystem::path& path, const OpRegistry& ownOps = {});

}  // namespace dodiff
