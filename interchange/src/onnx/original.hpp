#pragma once

#include <filesystem>

#include <onnx/onnx_pb.h>

#include "dodiff/autodiff/same_diff.hpp"

namespace dodiff::detail::interchange {

/// Gives an export of `sd` what the file that it came from says beside its nodes.
void takeAfter(const std::filesystem::path& original, const SameDiff& sd, onnx::ModelProto& model);

}  // namespace dodiff::detail::interchange
