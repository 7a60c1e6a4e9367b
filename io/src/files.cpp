#include "io/files.hpp"

#include <algorithm>
#include <cerrno>
#include <random>
#include <system_error>
#include <tuple>

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "text.hpp"

namespace dodiff::detail {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void failTo(std::string_view purpose, int error = errno) {
  fail("it cannot be {}: {}", purpose, std::generic_category().message(error));
}

/// Where a path leads, even through links to a file that does not exist yet.
fs::path targetOf(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!status_known(status)) failTo("written", error.value());  // such as links in a circle
  if (exists(status) && !is_regular_file(status)) fail("it cannot be written: it is not a regular file");
  if (exists(status) && access(path.c_str(), W_OK) != 0) failTo("written");
  fs::path target = fs::absolute(path, error);
  for (int left = MAXSYMLINKS; left > 0 && fs::is_symlink(target, error); --left)
    target = target.parent_path() / fs::read_symlink(target, error);
  return target;
}

bool liesIn(const fs::path& file, const fs::path& folder) {
  const fs::path relative = file.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

/// A new, empty file in the folder of the one that it is to replace. It is removed unless it has done so.
class Replacement {
 public:
  explicit Replacement(const fs::path& path)
      : target_(targetOf(path)),
        own_(partialBeside(target_)),
        file_(own_, O_WRONLY | O_CREAT | O_EXCL, "written") {
    struct stat earlier = {};
    if (stat(target_.c_str(), &earlier) != 0) return;
    // Only root can give a file away, and not all file systems have owners or permissions.
    if (fchown(file_.get(), earlier.st_uid, earlier.st_gid) != 0)
      std::ignore = fchown(file_.get(), -1, earlier.st_gid);
    fchmod(file_.get(), earlier.st_mode & ALLPERMS);
  }
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement() { unlink(own_.c_str()); }

  const Descriptor& file() const { return file_; }

  void commit() const {
    if (fsync(file_.get()) != 0) failTo("written");
    if (rename(own_.c_str(), target_.c_str()) != 0) failTo("written");
    // Either file is whole by now. This only makes the new one outlast a power cut, where the folder allows.
    if (const int folder = open(target_.parent_path().c_str(), O_RDONLY | O_CLOEXEC); folder >= 0) {
      fsync(folder);
      close(folder);
    }
  }

 private:
  fs::path target_, own_;
  Descriptor file_;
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

int writeAll(int descriptor, std::string_view bytes) noexcept {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return errno;
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return 0;
}

bool isPipe(const fs::path& path) {
  std::error_code error;
  return fs::is_fifo(path, error);
}

// Links are followed. Download caches make each file a link, so the folder of the first one's target counts
// too.
fs::path fileBeside(const fs::path& naming, const std::string& name) {
  if (name.empty() || name.find('\0') != std::string::npos) fail("it has no usable name");
  const fs::path relative = fs::path(name).lexically_normal();
  const fs::path folder = fs::absolute(naming).parent_path();
  std::error_code error;
  fs::path file = fs::weakly_canonical(folder / relative, error);
  if (error) failTo("opened", error.value());
  if (relative.is_absolute() || *relative.begin() == ".." ||
      !(liesIn(file, fs::canonical(folder, error)) ||
        liesIn(file, fs::canonical(naming, error).parent_path())))
    fail("it lies outside the model's folder");
  return file;
}

fs::path partialBeside(const fs::path& path) {
  std::random_device random;
  return path.parent_path() / fmt::format("dodiff-{:08x}{:08x}.partial", random(), random());
}

void replaceFile(const fs::path& path, const std::function<void(const Descriptor&)>& write) {
  const Replacement replacement(path);
  write(replacement.file());
  replacement.commit();
}

void writeFile(const fs::path& path, const std::vector<std::string_view>& pieces) {
  replaceFile(path, [&](const Descriptor& file) {
    for (const std::string_view piece : pieces) {
      if (const int error = writeAll(file.get(), piece); error != 0) failTo("written", error);
    }
  });
}

void requireWritable(const fs::path& path) { const Replacement unused(path); }

}  // namespace dodiff::detail
