#pragma once

#include <filesystem>
#include <string>

namespace dodiff::detail {

/// The bytes of a plain or gzipped file. Throws on more than 1 GiB.
std::string readTextFile(const std::filesystem::path& path);

/// As UTF-8. Throws, with the line, on what is not text in that encoding.
std::string decode(std::string bytes, const std::string& encoding);

}  // namespace dodiff::detail
