#include "dodiff/io/idx.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <span>
#include <system_error>
#include <vector>

#include <zlib.h>

#include "linalg/array_access.hpp"
#include "linalg/fail.hpp"

namespace dodiff {

using detail::fail;

namespace {

/// A file's bytes, through gzip if it has that header.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& path) : file_(gzopen(path.c_str(), "rb"), gzclose) {
    if (!file_) fail("it cannot be opened: {}", std::generic_category().message(errno));
    std::error_code error;
    size_ = std::filesystem::file_size(path, error);
    if (error) fail("it cannot be read: {}", error.message());
  }

  /// Returns how many bytes there were.
  std::size_t read(std::span<std::uint8_t> bytes) {
    const std::size_t count = gzfread(bytes.data(), 1, bytes.size(), file_.get());
    int status = Z_OK;
    const std::string_view message = gzerror(file_.get(), &status);
    if (status == Z_BUF_ERROR) fail("it is cut short: its gzip stream does not end");
    if (status != Z_OK) fail("it is damaged: {}", message.substr(message.rfind(": ") + 2));  // less the path
    return count;
  }

  /// Deflate expands data at most 1032 times.
  std::uintmax_t mostBytes() const { return size_ * (gzdirect(file_.get()) != 0 ? 1 : 1032); }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::uintmax_t size_ = 0;
};

template <class T>
T fromBigEndian(const std::uint8_t* first) {
  std::array<std::uint8_t, sizeof(T)> bytes;
  std::copy_n(first, sizeof(T), bytes.begin());
  if constexpr (std::endian::native == std::endian::little) std::ranges::reverse(bytes);
  return std::bit_cast<T>(bytes);
}

Shape readShape(Reader& reader, std::size_t rank) {
  std::vector<std::int64_t> sizes(rank);
  for (std::int64_t& size : sizes) {
    std::array<std::uint8_t, 4> bytes{};
    if (reader.read(bytes) != bytes.size()) fail("it is cut short, within its header");
    size = fromBigEndian<std::uint32_t>(bytes.data());
  }
  return sizes;
}

template <class InFile, class T = InFile>
NDArray readArray(Reader& reader, std::size_t rank) {
  const Shape shape = readShape(reader, rank);
  const std::size_t wanted = shape.elementCount() * sizeof(InFile);
  const auto failCut = [&] {
    fail("it is cut short: its header promises shape {}, or {} bytes", shape, wanted);
  };
  if (wanted > reader.mostBytes()) failCut();

  NDArray array = detail::allocateArray(shape, dataTypeOf<T>());
  const std::span<T> values = array.values<T>();
  constexpr std::size_t chunk = 1 << 15;
  std::vector<std::uint8_t> bytes(chunk * sizeof(InFile));
  for (std::size_t done = 0; done < values.size(); done += chunk) {
    const std::size_t count = std::min(chunk, values.size() - done);
    if (reader.read({bytes.data(), count * sizeof(InFile)}) != count * sizeof(InFile)) failCut();
    for (std::size_t i = 0; i < count; ++i)
      values[done + i] = fromBigEndian<InFile>(&bytes[i * sizeof(InFile)]);
  }
  // Reading on also makes zlib verify the checksum.
  if (reader.read(bytes) != 0) fail("it holds more than the shape {} that its header promises", shape);
  return array;
}

NDArray readIdx(const std::filesystem::path& path) {
  Reader reader(path);
  std::array<std::uint8_t, 4> magic{};
  if (reader.read(magic) != magic.size()) fail("it is cut short, within its header");
  if (magic[0] != 0 || magic[1] != 0) fail("it is not an IDX file, which starts with two zero bytes");
  const std::size_t rank = magic[3];
  switch (magic[2]) {
    case 0x08:
      return readArray<std::uint8_t>(reader, rank);
    case 0x09:
      return readArray<std::int8_t>(reader, rank);
    case 0x0B:
      return readArray<std::int16_t, std::int32_t>(reader, rank);
    case 0x0C:
      return readArray<std::int32_t>(reader, rank);
    case 0x0D:
      return readArray<float>(reader, rank);
    case 0x0E:
      return readArray<double>(reader, rank);
    default:
      fail("it is not an IDX file: {:#04x} is not one of that format's type codes", magic[2]);
  }
}

}  // namespace

NDArray loadIdx(const std::filesystem::path& path) {
  try {
    return readIdx(path);
  } catch (const Error& error) {
    fail("loadIdx: \"{}\": {}", path.string(), error.what());
  }
}

}  // namespace dodiff
