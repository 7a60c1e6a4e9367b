#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include <zlib.h>

namespace dodiff::detail {

/// A file's bytes, through gzip if it has that header.
class GzipReader {
 public:
  explicit GzipReader(const std::filesystem::path& path);
  /// Of a copy of the descriptor. Its fileSize is 0.
  explicit GzipReader(int descriptor);

  /// Returns how many bytes there were.
  std::size_t read(void* to, std::size_t bytes);

  bool isCompressed() const;
  std::uint64_t fileSize() const { return size_; }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::uint64_t size_ = 0;
};

/// Deflate expands data at most so many times.
inline constexpr std::uint64_t mostExpansion = 1032;

}  // namespace dodiff::detail
