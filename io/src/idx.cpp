#include "dodiff/io/idx.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "gzip_reader.hpp"
#include "io/files.hpp"
#include "linalg/array/array_access.hpp"

namespace dodiff {

using namespace detail;

namespace {

template <class T>
T fromBigEndian(const std::uint8_t* first) {
  std::array<std::uint8_t, sizeof(T)> bytes;
  std::copy_n(first, sizeof(T), bytes.begin());
  std::ranges::reverse(bytes);
  return std::bit_cast<T>(bytes);
}

Shape readShape(GzipReader& reader, std::size_t rank) {
  std::vector<std::int64_t> sizes(rank);
  for (std::int64_t& size : sizes) {
    std::array<std::uint8_t, 4> bytes{};
    if (reader.read(bytes.data(), bytes.size()) != bytes.size()) fail("it is cut short, within its header");
    size = fromBigEndian<std::uint32_t>(bytes.data());
  }
  return sizes;
}

template <class InFile, class T = InFile>
NDArray readArray(GzipReader& reader, std::size_t rank) {
  const Shape shape = readShape(reader, rank);
  const std::size_t wanted = shape.elementCount() * sizeof(InFile);
  const auto failCut = [&] {
    fail("it is cut short: its header promises shape {}, or {} bytes", shape, wanted);
  };
  if (wanted > reader.fileSize() * (reader.isCompressed() ? mostExpansion : 1)) failCut();

  NDArray array = allocateArray(shape, dataTypeOf<T>());
  const std::span<T> values = array.values<T>();
  constexpr std::size_t chunk = 1 << 15;
  std::vector<std::uint8_t> bytes(chunk * sizeof(InFile));
  for (std::size_t done = 0; done < values.size(); done += chunk) {
    const std::size_t count = std::min(chunk, values.size() - done);
    if (reader.read(bytes.data(), count * sizeof(InFile)) != count * sizeof(InFile)) failCut();
    for (std::size_t i = 0; i < count; ++i)
      values[done + i] = fromBigEndian<InFile>(&bytes[i * sizeof(InFile)]);
  }
  // Reading on also makes zlib verify the checksum.
  if (reader.read(bytes.data(), 1) != 0)
    fail("it holds more than the shape {} that its header promises", shape);
  return array;
}

NDArray readIdx(const std::filesystem::path& path) {
  GzipReader reader(path);
  std::array<std::uint8_t, 4> magic{};
  if (reader.read(magic.data(), magic.size()) != magic.size()) fail("it is cut short, within its header");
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
  return withFile("loadIdx", path, [&] { return readIdx(path); });
}

}  // namespace dodiff
