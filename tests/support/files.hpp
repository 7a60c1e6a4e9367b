#pragma once

#include <filesystem>
#include <string>

namespace dodiff::test {

/// An empty folder, which is removed with all that is in it.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }
  std::filesystem::path write(const std::string& name, const std::string& content) const;
  std::ptrdiff_t fileCount() const;

 private:
  std::filesystem::path path_;
};

std::string contentOf(const std::filesystem::path& path);
std::string gzipped(const std::string& content);

/// The text with the first `part` replaced. Throws if there is none.
std::string replaced(std::string text, const std::string& part, const std::string& replacement);

/// A safetensors file of this header and these bytes.
std::string safetensors(const std::string& header, const std::string& bytes);

}  // namespace dodiff::test
