#include "io/files.hpp"

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "text.hpp"

namespace dodiff::detail {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void failTo(std::string_view purpose, int error = errno) {
  fail("it cannot be {}: {}", purpose, std::generic_category().message(error));
}

/// A new, empty file in the folder of the one that it is to replace. It is removed unless it has done so.
class Replacement {
 public:
  explicit Replacement(const fs::path& path) {
    std::error_code error;
    target_ = fs::weakly_canonical(fs::absolute(path, error), error);
    if (error) failTo("written", error.value());
    earlier_ = fs::status(target_, error);
    if (exists(earlier_) && !is_regular_file(earlier_))
      fail("it cannot be written: it is not a regular file");
    if (exists(earlier_) && access(target_.c_str(), W_OK) != 0) failTo("written");
    std::random_device random;
    own_ = target_.parent_path() / fmt::format("dodiff-{:08x}{:08x}.partial", random(), random());
    const Descriptor created(own_, O_WRONLY | O_CREAT | O_EXCL, "written");
    if (exists(earlier_)) fs::permissions(own_, earlier_.permissions(), error);  // not all file systems can
  }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() { unlink(own_.c_str()); }

  const fs::path& path() const { return own_; }

  void commit() const {
    if (fsync(Descriptor(own_, O_WRONLY, "written").get()) != 0) failTo("written");
    if (rename(own_.c_str(), target_.c_str()) != 0) failTo("written");
    // Either file is whole by now. This only makes the new one outlast a power cut, where the folder allows.
    if (const int folder = open(target_.parent_path().c_str(), O_RDONLY | O_CLOEXEC); folder >= 0) {
      fsync(folder);
      close(folder);
    }
  }

 private:
  fs::path target_, own_;
  fs::file_status earlier_;
};

}  // namespace

std::string extensionOf(const fs::path& path) { return lowerCase(path.extension().string()); }

void refuseExtensions(const fs::path& path, std::string_view format,
                      std::initializer_list<std::string_view> foreign) {
  const std::string extension = extensionOf(path);
  if (std::ranges::count(foreign, extension) > 0)
    fail("its format is {}, so its name cannot end in {}", format, extension);
}

Descriptor::Descriptor(const fs::path& path, int flags, std::string_view purpose)
    : number_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
  if (number_ < 0) failTo(purpose);
}

Descriptor::~Descriptor() { close(number_); }

// Without O_NONBLOCK, opening a pipe would wait for its writer.
InputFile::InputFile(const fs::path& path) : file_(path, O_RDONLY | O_NONBLOCK, "opened") {
  struct stat status = {};
  if (fstat(file_.get(), &status) != 0) failTo("read");
  if (S_ISDIR(status.st_mode)) failTo("read", EISDIR);
  if (!S_ISREG(status.st_mode)) fail("it cannot be read: it is not a regular file");
  size_ = status.st_size;
}

void InputFile::read(std::uint64_t offset, std::size_t bytes, void* to) const {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count =
        pread(file_.get(), static_cast<char*>(to) + done, bytes - done, static_cast<off_t>(offset + done));
    if (count == 0) fail("it is cut short, at {} bytes", size_);
    if (count < 0 && errno != EINTR) failTo("read");
    done += std::max<ssize_t>(count, 0);
  }
}

std::string InputFile::text(std::uint64_t offset, std::size_t bytes) const {
  if (offset > size_ || bytes > size_ - offset)
    fail("it is cut short, at {} bytes of {} or more", size_, offset + bytes);
  std::string text(bytes, '\0');
  read(offset, bytes, text.data());
  return text;
}

void replaceFile(const fs::path& path, const std::function<void(const fs::path&)>& write) {
  const Replacement replacement(path);
  write(replacement.path());
  replacement.commit();
}

void writeFile(const fs::path& path, const std::vector<std::string_view>& pieces) {
  replaceFile(path, [&](const fs::path& own) {
    const Descriptor file(own, O_WRONLY, "written");
    for (std::string_view left : pieces) {
      while (!left.empty()) {
        const ssize_t count = ::write(file.get(), left.data(), left.size());
        if (count < 0 && errno != EINTR) failTo("written");
        left.remove_prefix(std::max<ssize_t>(count, 0));
      }
    }
  });
}

void requireWritable(const fs::path& path) { const Replacement unused(path); }

}  // namespace dodiff::detail
