#include "dodiff/io/array_files.hpp"

#include <ranges>

#include "arrays/npy.hpp"
#include "arrays/npz.hpp"
#include "arrays/safetensors.hpp"
#include "io/array_formats.hpp"
#include "io/listing.hpp"

namespace dodiff {

using namespace detail;

namespace {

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

Arrays loadArrays(const std::filesystem::path& path, const LoadArraysOptions& options) {
  return withFile("loadArrays", path, [&] {
    ArrayEntries entries = entriesIn(path);
    // Other metadata may name an array by chance, as {"label": "y"} does. A module's weights have dots.
    std::erase_if(entries, [&](const ArrayEntry& entry) {
      return options.names.empty() && !entry.original.empty() &&
             (entry.name + entry.original).find('.') == std::string::npos;
    });
    return readEntries(entries, options);
  });
}

NDArray loadArray(const std::filesystem::path& path, const LoadArraysOptions& options) {
  return withFile("loadArray", path, [&] {
    ArrayEntries entries = entriesIn(path);
    if (options.names.empty())
      std::erase_if(entries, [](const ArrayEntry& entry) { return !entry.original.empty(); });
    const Arrays arrays = readEntries(entries, options);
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
