#pragma once

#include <filesystem>
#include <string>

namespace dodiff::detail::interchange {

/// The tool that wrote an ONNX file, such as "pytorch".
std::string producerOf(const std::filesystem::path& path);

}  // namespace dodiff::detail::interchange
