#include "text_file.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <memory>

#include <fcntl.h>
#include <iconv.h>

#include "gzip_reader.hpp"
#include "io/files.hpp"

namespace dodiff::detail {

namespace {

constexpr std::size_t mostBytes = std::size_t{1} << 30U;
constexpr std::size_t pieceBytes = std::size_t{1} << 16U;

void requireWithinLimit(std::uint64_t size) {
  if (size > mostBytes) fail("it has more than 1 GiB of text, which is the limit");
}

template <class Take>
void readPieces(GzipReader& reader, const Take& take) {
  std::string piece(pieceBytes, '\0');
  std::uint64_t size = 0;
  while (const std::size_t count = reader.read(piece.data(), piece.size())) {
    requireWithinLimit(size += count);
    take(std::string_view(piece).substr(0, count));
  }
}

}  // namespace

std::string readTextFile(const std::filesystem::path& path) {
  std::string bytes;
  if (isPipe(path)) {
    GzipReader reader(Descriptor(path, O_RDONLY, "opened").get());
    readPieces(reader, [&](std::string_view piece) { bytes += piece; });
    return bytes;
  }
  GzipReader reader(path);
  // A gzipped file is measured first, so that nothing is allocated for one that is too large.
  std::uint64_t size = reader.fileSize();
  if (reader.isCompressed()) {
    size = 0;
    readPieces(reader, [&](std::string_view piece) { size += piece.size(); });
    reader = GzipReader(path);
  }
  requireWithinLimit(size);
  bytes.resize(size);
  bytes.resize(reader.read(bytes.data(), bytes.size()));
  return bytes;
}

std::string decode(std::string bytes, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1) fail("there is no encoding named \"{}\"", encoding);
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);

  std::string text;
  std::string piece(pieceBytes, '\0');
  char* from = bytes.data();
  std::size_t left = bytes.size();
  // A last call with no input gives up a letter that was held back in case an accent followed.
  for (bool isLast = false; !isLast;) {
    isLast = left == 0;
    char* to = piece.data();
    std::size_t room = piece.size();
    const bool isFlawed =
        iconv(converter.get(), isLast ? nullptr : &from, &left, &to, &room) == SIZE_MAX && errno != E2BIG;
    char* end = std::find(piece.data(), to, '\0');
    text.append(piece.data(), end);
    if (isFlawed || end != to) {
      fail("line {} is not {} text; save it as that, or set encoding, such as \"WINDOWS-1252\" or \"UTF-16\"",
           std::ranges::count(text, '\n') + 1, encoding);
    }
  }
  return text;
}

}  // namespace dodiff::detail
