// Reading files, and replacing them whole. The errors here leave the file's name to withFile.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "linalg/errors/error_context.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {

/// Runs `body`, whose errors then start with `function: "path": `.
template <class Body>
decltype(auto) withFile(std::string_view function, const std::filesystem::path& path, const Body& body) {
  return during([&] { return fmt::format("{}: \"{}\"", function, path.string()); }, body);
}

/// In lower case, with its dot.
std::string extensionOf(const std::filesystem::path& path);

/// Throws if the path ends in one of these, which would tell a reader that it is not in `format`.
void refuseExtensions(const std::filesystem::path& path, std::string_view format,
                      std::initializer_list<std::string_view> foreign);

/// An open file descriptor.
class Descriptor {
 public:
  /// Throws, saying that the file "cannot be `purpose`".
  Descriptor(const std::filesystem::path& path, int flags, std::string_view purpose);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

class InputFile {
 public:
  /// Throws on anything but a regular file.
  explicit InputFile(const std::filesystem::path& path);

  std::uint64_t size() const { return size_; }
  int descriptor() const { return file_.get(); }

  /// These throw if the file ends first.
  void read(std::uint64_t offset, std::size_t bytes, void* to) const;
  std::string text(std::uint64_t offset, std::size_t bytes) const;

 private:
  Descriptor file_;
  std::uint64_t size_ = 0;
};

/// Returns 0, or the number of the error.
int writeAll(int descriptor, std::string_view bytes) noexcept;

/// Whether the path leads to a pipe, as /dev/stdin may.
bool isPipe(const std::filesystem::path& path);

/// The file that `naming` refers to by a relative name. Throws if that lies outside its folder.
std::filesystem::path fileBeside(const std::filesystem::path& naming, const std::string& name);

/// Has `write` fill an empty file beside `path`, which takes its place once it is on the disk. A link is
/// followed, and an earlier file's owner and permissions are kept.
void replaceFile(const std::filesystem::path& path, const std::function<void(const Descriptor&)>& write);

/// The same for a file of these pieces.
void writeFile(const std::filesystem::path& path, const std::vector<std::string_view>& pieces);

/// A name beside `path` for a file that is not yet whole. docs/files.md gives its pattern.
std::filesystem::path partialBeside(const std::filesystem::path& path);

/// Throws what replaceFile would throw before it calls `write`.
void requireWritable(const std::filesystem::path& path);

}  // namespace dodiff::detail
