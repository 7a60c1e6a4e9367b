// The header of a .npy file, which the array's bytes follow.
#pragma once

#include "io/stored_array.hpp"

namespace dodiff::detail {

inline constexpr std::string_view npyMagic = "\x93NUMPY";

/// Throws unless the header and the array that it describes make exactly `fileSize` bytes.
StoredArray readNpyHeader(const ByteSource& source, std::uint64_t fileSize);

std::string npyHeaderOf(const NDArray& array);

}  // namespace dodiff::detail
