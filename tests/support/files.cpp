#include "support/files.hpp"

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include <zlib.h>

namespace dodiff::test {

namespace fs = std::filesystem;

Folder::Folder() {
  std::string name = fs::temp_directory_path() / "dodiff_test_XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("no temporary folder can be made");
  path_ = name;
}

Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path Folder::write(const std::string& name, const std::string& content) const {
  std::ofstream(path_ / name, std::ios::binary) << content;
  return path_ / name;
}

std::ptrdiff_t Folder::fileCount() const { return std::distance(fs::directory_iterator(path_), {}); }

std::string contentOf(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

std::string gzipped(const std::string& content) {
  const Folder folder;
  gzFile stream = gzopen((folder / "file").c_str(), "wb");
  gzfwrite(content.data(), 1, content.size(), stream);
  gzclose(stream);
  return contentOf(folder / "file");
}

std::string replaced(std::string text, const std::string& part, const std::string& replacement) {
  return text.replace(text.find(part), part.size(), replacement);
}

std::string safetensors(const std::string& header, const std::string& bytes) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + bytes;
}

}  // namespace dodiff::test
