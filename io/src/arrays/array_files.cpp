#include "dodiff/io/array_files.hpp"

#include <ranges>
#include <utility>

#include "arrays/array_reader.hpp"
#include "arrays/npy.hpp"
#include "arrays/npz.hpp"
#include "arrays/safetensors.hpp"
#include "io/listing.hpp"

namespace dodiff {

using namespace detail;

namespace {

Arrays readNpy(const InputFile& file, const std::string& name, const LoadArraysOptions& options) {
  std::uint64_t offset = 0;
  const ByteSource source = [&](void* to, std::size_t bytes) {
    file.read(std::exchange(offset, offset + bytes), bytes, to);
  };
  return readEntries({{name, [&] { return readNpyHeader(source, file.size()); },
                       [&](const StoredArray& stored) { return readArray(stored, source); }}},
                     options);
}

void write(const Arrays& arrays, const std::filesystem::path& path, const SaveArraysOptions& options) {
  const std::string extension = extensionOf(path);
  if (extension == ".npz") return writeNpz(arrays, path, options.compress);
  if (extension != ".npy" && extension != ".safetensors")
    fail("the name must end in .npy, .npz or .safetensors");
  if (options.compress) fail("only a .npz file is compressed");
  if (extension == ".safetensors") return writeSafetensors(arrays, {}, path);
  if (arrays.size() != 1) fail("a .npy file holds one array, not {}; use .npz", arrays.size());
  writeFile(path, {npyHeaderOf(arrays.begin()->second), bytesOf(arrays.begin()->second)});
}

}  // namespace

Arrays detail::readArrayFile(const std::filesystem::path& path, const LoadArraysOptions& options) {
  const InputFile file(path);
  if (file.size() == 0) fail("it is empty");
  const std::string start = file.text(0, std::min<std::uint64_t>(file.size(), 32));
  if (startsAsSafetensors(file)) return readEntries(readSafetensorsHeader(file).entries, options);
  if (start.starts_with(npyMagic)) return readNpy(file, path.stem().string(), options);
  if (start.starts_with("PK")) return readNpz(file, options);
  if (start.starts_with("version https://git-lfs"))
    fail("it is a Git LFS pointer; fetch the file that it stands for");
  fail("it is not a .npy, .npz or .safetensors file, or is cut short within its first bytes");
}

Arrays loadArrays(const std::filesystem::path& path, const LoadArraysOptions& options) {
  return withFile("loadArrays", path, [&] { return readArrayFile(path, options); });
}

NDArray loadArray(const std::filesystem::path& path, const LoadArraysOptions& options) {
  return withFile("loadArray", path, [&] {
    const Arrays arrays = readArrayFile(path, options);
    if (arrays.size() != 1)
      fail("it holds {} arrays, not one: {}", arrays.size(), listing(std::views::keys(arrays)));
    return arrays.begin()->second;
  });
}

void saveArrays(const Arrays& arrays, const std::filesystem::path& path, const SaveArraysOptions& options) {
  withFile("saveArrays", path, [&] { write(arrays, path, options); });
}

void saveArray(const NDArray& array, const std::filesystem::path& path, const SaveArraysOptions& options) {
  withFile("saveArray", path, [&] { write({{path.stem().string(), array}}, path, options); });
}

}  // namespace dodiff
