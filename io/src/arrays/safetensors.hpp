// A safetensors file is the length of its header in 8 bytes, that header as JSON, and the arrays' bytes.
#pragma once

#include <map>
#include <string>

#include "io/array_entry.hpp"

namespace dodiff::detail {

using Metadata = std::map<std::string, std::string>;

/// Python's safetensors opens no file with a longer header.
inline constexpr std::uint64_t longestSafetensorsHeader = 100'000'000;

bool startsAsSafetensors(const InputFile& file);

struct Safetensors {
  Metadata metadata;
  ArrayEntries entries;
};

/// Throws unless the arrays fill the rest of the file exactly.
Safetensors readSafetensorsHeader(const std::shared_ptr<const InputFile>& file);

void writeSafetensors(const Arrays& arrays, const Metadata& metadata, const std::filesystem::path& path);

}  // namespace dodiff::detail
