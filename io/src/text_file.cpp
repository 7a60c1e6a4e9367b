#include "text_file.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <memory>

#include <iconv.h>

#include "gzip_reader.hpp"
#include "linalg/fail.hpp"

namespace dodiff::detail {

std::string readTextFile(const std::filesystem::path& path) {
  constexpr std::size_t mostBytes = std::size_t{1} << 30U;
  GzipReader reader(path);
  // A gzipped file is measured first, so that nothing is allocated for one that is too large.
  std::uint64_t size = reader.fileSize();
  if (reader.isCompressed()) {
    std::string piece(std::size_t{1} << 16U, '\0');
    size = 0;
    for (std::size_t count = 1; count != 0 && size <= mostBytes; size += count)
      count = reader.read(piece.data(), piece.size());
    reader = GzipReader(path);
  }
  if (size > mostBytes) fail("it has more than 1 GiB of text, which is the limit");
  std::string bytes(size, '\0');
  bytes.resize(reader.read(bytes.data(), bytes.size()));
  return bytes;
}

std::string decode(std::string bytes, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1) fail("there is no encoding named \"{}\"", encoding);
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);

  std::string text;
  std::string piece(std::size_t{1} << 16U, '\0');
  char* from = bytes.data();
  for (std::size_t left = bytes.size(); left != 0;) {
    char* to = piece.data();
    std::size_t room = piece.size();
    const bool isFlawed = iconv(converter.get(), &from, &left, &to, &room) == SIZE_MAX && errno != E2BIG;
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
