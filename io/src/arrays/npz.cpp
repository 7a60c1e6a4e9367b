#include "arrays/npz.hpp"

#include <array>
#include <deque>
#include <memory>
#include <tuple>

#include <unistd.h>
#include <zip.h>

#include "arrays/npy.hpp"
#include "gzip_reader.hpp"
#include "text.hpp"

namespace dodiff::detail {
namespace {

using Archive = std::unique_ptr<zip_t, void (*)(zip_t*)>;

constexpr std::string_view suffix = ".npy";

std::string textOfZipError(int code) {
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  std::string text = zip_error_strerror(&error);
  zip_error_fini(&error);
  return text;
}

class Member {
 public:
  Member(zip_t* archive, zip_uint64_t index) : file_(zip_fopen_index(archive, index, 0), zip_fclose) {
    if (!file_) fail("it cannot be read: {}", zip_strerror(archive));
  }

  ByteSource source() const {
    return [this](void* to, std::size_t bytes) {
      if (read(to, bytes) != bytes) fail("it is cut short");
    };
  }

  void skip(std::size_t bytes) const {
    std::array<char, 256> piece{};
    for (; bytes != 0; bytes -= std::min(bytes, piece.size()))
      source()(piece.data(), std::min(bytes, piece.size()));
  }

  /// Reading on makes libzip verify the checksum.
  void requireEnd() const {
    char more = 0;
    if (read(&more, 1) != 0) fail("it is damaged: it has more than its stated size");
  }

 private:
  std::size_t read(void* to, std::size_t bytes) const {
    constexpr std::size_t mostAtOnce = 1U << 30U;  // zlib counts in 32 bits
    std::size_t done = 0;
    for (zip_int64_t count = 1; count != 0 && done < bytes; done += count) {
      count = zip_fread(file_.get(), static_cast<char*>(to) + done, std::min(bytes - done, mostAtOnce));
      if (count < 0) fail("it is damaged: {}", zip_file_strerror(file_.get()));
    }
    return done;
  }

  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_;
};

ArrayEntry entryOf(const std::shared_ptr<zip_t>& archive, const zip_stat_t& stat) {
  std::string_view name = stat.name;
  if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  const auto describe = [=] {
    if (stat.comp_method != ZIP_CM_STORE && stat.comp_method != ZIP_CM_DEFLATE)
      fail("it is compressed by another method than deflate");
    if (stat.size > stat.comp_size * (stat.comp_method == ZIP_CM_STORE ? 1 : mostExpansion))
      fail("it is damaged: {} bytes cannot hold the {} that it promises", stat.comp_size, stat.size);
    return readNpyHeader(Member(archive.get(), stat.index).source(), stat.size);
  };
  const auto open = [=](const StoredArray& stored, const ArrayEntry::Reading& reading) {
    const Member member(archive.get(), stat.index);
    member.skip(stat.size - stored.bytes());
    reading(member.source());
    member.requireEnd();
  };
  return {std::string(name), describe, open, true};
}

/// What an archiver adds when a folder is zipped by hand.
bool isClutter(std::string_view name) {
  return name.ends_with('/') || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store");
}

void addMember(zip_t* archive, const std::string& name, std::string_view header, std::string_view bytes,
               bool compress) {
  const auto fragment = [](std::string_view part) {
    return zip_buffer_fragment_t{reinterpret_cast<zip_uint8_t*>(const_cast<char*>(part.data())), part.size()};
  };
  if (name.find('\0') != std::string::npos || name.size() + suffix.size() > UINT16_MAX)
    fail("a zip file cannot hold the name {}", shown(name));
  const std::array fragments = {fragment(header), fragment(bytes)};
  zip_source_t* source = zip_source_buffer_fragment(archive, fragments.data(), bytes.empty() ? 1 : 2, 0);
  const zip_int64_t index =
      zip_file_add(archive, (name + std::string(suffix)).c_str(), source, ZIP_FL_ENC_UTF_8);
  if (index < 0) zip_source_free(source);
  constexpr zip_uint32_t usualLevel = 6;
  if (index < 0 ||
      zip_set_file_compression(archive, index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE, usualLevel) != 0)
    fail("array {} cannot be written: {}", shown(name), zip_strerror(archive));
}

/// An open file as what libzip writes to. Given a path, it would make a temporary file of its own.
class Target {
 public:
  explicit Target(const Descriptor& file) : file_(file.get()) {}

  Archive open() {
    zip_source_t* source = zip_source_function_create(serve, this, nullptr);
    Archive archive(zip_open_from_source(source, ZIP_TRUNCATE, nullptr), zip_discard);
    if (archive) return archive;
    zip_source_free(source);
    throw std::bad_alloc();
  }

 private:
  static zip_int64_t serve(void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
    auto& target = *static_cast<Target*>(self);
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_WRITE:
        return target.write(static_cast<const char*>(data), size);
      case ZIP_SOURCE_TELL_WRITE:
        return lseek(target.file_, 0, SEEK_CUR);
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto& [offset, whence] = *static_cast<const zip_source_args_seek_t*>(data);
        return std::min<zip_int64_t>(lseek(target.file_, offset, whence), 0);
      }
      case ZIP_SOURCE_ERROR:
        std::ranges::copy(std::array{ZIP_ER_WRITE, target.error_}, static_cast<int*>(data));
        return 2 * sizeof(int);
      default:  // it has nothing to read, and replaceFile commits it
        return 0;
    }
  }

  zip_int64_t write(const char* bytes, zip_uint64_t size) {
    error_ = writeAll(file_, {bytes, size});
    return error_ == 0 ? static_cast<zip_int64_t>(size) : -1;
  }

  int file_;
  int error_ = 0;
};

}  // namespace

ArrayEntries npzEntries(const InputFile& file) {
  int code = 0;
  const int descriptor = dup(file.descriptor());
  const std::shared_ptr<zip_t> archive = Archive(zip_fdopen(descriptor, ZIP_CHECKCONS, &code), zip_discard);
  if (!archive) {
    close(descriptor);
    if (code == ZIP_ER_NOZIP)
      fail("it is cut short or damaged: the list at the end of a zip file is missing");
    fail("it is damaged: {}", textOfZipError(code));
  }

  ArrayEntries entries;
  std::uint64_t room = file.size();
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t stat;
    if (zip_stat_index(archive.get(), index, 0, &stat) != 0)
      fail("it is damaged: {}", zip_strerror(archive.get()));
    if (stat.comp_size > room) fail("it is damaged: its members are larger than itself");
    room -= stat.comp_size;
    if (std::string_view(stat.name).ends_with("/data.pkl"))
      fail("it is a pickled PyTorch file; save its tensors with safetensors instead");
    if (!isClutter(stat.name)) entries.push_back(entryOf(archive, stat));
  }
  return entries;
}

void writeNpz(const Arrays& arrays, const std::filesystem::path& path, bool compress) {
  // libzip removes an archive of nothing. That is an end record alone.
  if (arrays.empty()) return writeFile(path, {"PK\5\6", std::string(18, '\0')});

  replaceFile(path, [&](const Descriptor& file) {
    std::deque<std::string> headers;  // libzip reads them when it closes
    Target target(file);
    Archive archive = target.open();
    for (const auto& [name, array] : arrays)
      addMember(archive.get(), name, headers.emplace_back(npyHeaderOf(array)), bytesOf(array), compress);
    if (zip_close(archive.get()) != 0) fail("it cannot be written: {}", zip_strerror(archive.get()));
    std::ignore = archive.release();  // zip_close has freed it
  });
}

}  // namespace dodiff::detail
