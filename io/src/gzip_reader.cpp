#include "gzip_reader.hpp"

#include <unistd.h>

#include "io/files.hpp"

namespace dodiff::detail {

GzipReader::GzipReader(const std::filesystem::path& path) : file_(nullptr, gzclose) {
  const InputFile input(path);
  *this = GzipReader(input.descriptor());
  size_ = input.size();
}

GzipReader::GzipReader(int descriptor) : file_(gzdopen(dup(descriptor), "rb"), gzclose) {
  if (!file_) fail("it cannot be opened: too many files are open");
}

std::size_t GzipReader::read(void* to, std::size_t bytes) {
  const std::size_t count = gzfread(to, 1, bytes, file_.get());
  int status = Z_OK;
  const std::string_view message = gzerror(file_.get(), &status);
  if (status == Z_BUF_ERROR) fail("it is cut short: its gzip stream does not end");
  if (status != Z_OK) fail("it is damaged: {}", message.substr(message.rfind(": ") + 2));  // less the path
  return count;
}

bool GzipReader::isCompressed() const { return gzdirect(file_.get()) == 0; }

}  // namespace dodiff::detail
