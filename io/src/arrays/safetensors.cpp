#include "arrays/safetensors.hpp"

#include <algorithm>

#include "json.hpp"
#include "text.hpp"

namespace dodiff::detail {
namespace {

constexpr std::size_t lengthBytes = sizeof(std::uint64_t);
constexpr std::string_view metadataKey = "__metadata__";

using Extent = std::pair<std::int64_t, std::int64_t>;

Extent extentOf(const Json& description) {
  const std::vector<std::int64_t> offsets = integersIn(description.at("data_offsets"));
  if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0])
    fail("it is damaged: an array's offsets are no range");
  return {offsets[0], offsets[1]};
}

void requireFilled(std::vector<Extent> extents, std::uint64_t bytes) {
  std::ranges::sort(extents);
  std::int64_t filled = 0;
  for (const auto& [begin, end] : extents) {
    if (begin != filled)
      fail("it is damaged: its arrays {} at byte {}", begin < filled ? "overlap" : "leave a gap", filled);
    filled = end;
  }
  if (std::cmp_not_equal(filled, bytes)) {
    fail("it is {}: its header promises {} bytes of arrays, but it has {}",
         std::cmp_greater(filled, bytes) ? "cut short" : "too long", filled, bytes);
  }
}

ArrayEntry entryOf(const std::shared_ptr<const InputFile>& file, const std::string& name,
                   const Json& description, std::uint64_t start) {
  const Extent extent = extentOf(description);
  const auto describe = [code = description.at("dtype").get<std::string>(),
                         sizes = integersIn(description.at("shape")), extent] {
    const StoredType* type = storedTypeInSafetensors(code);
    if (type == nullptr) fail("its type is {}, which dodiff does not have", shown(code));
    StoredArray stored{type, storedShape(sizes)};
    if (std::cmp_not_equal(stored.bytes(), extent.second - extent.first))
      fail("it is damaged: {} {} takes {} bytes, not {}", code, stored.shape, stored.bytes(),
           extent.second - extent.first);
    return stored;
  };
  return {name, describe, bytesBefore(file, start + extent.second)};
}

}  // namespace

bool startsAsSafetensors(const InputFile& file) {
  // A header's length ends in zeros, which text does not have.
  return file.size() > lengthBytes && file.text(lengthBytes - 1, 2) == std::string_view("\0{", 2);
}

Safetensors readSafetensorsHeader(const std::shared_ptr<const InputFile>& file) {
  std::uint64_t length = 0;
  file->read(0, lengthBytes, &length);
  if (length > longestSafetensorsHeader)
    fail("its header has {} bytes, but the limit is {}", length, longestSafetensorsHeader);
  return readingJson("its header", [&] {
    const Json header = parseJson(file->text(lengthBytes, length));
    Safetensors content;
    std::vector<Extent> extents;
    for (const auto& [name, description] : header.get_ref<const Json::object_t&>()) {
      if (name == metadataKey) {
        if (!description.is_null()) content.metadata = description.get<Metadata>();
        continue;
      }
      extents.push_back(extentOf(description));
      content.entries.push_back(entryOf(file, name, description, lengthBytes + length));
    }
    requireFilled(std::move(extents), file->size() - lengthBytes - length);
    return content;
  });
}

void writeSafetensors(const Arrays& arrays, const Metadata& metadata, const std::filesystem::path& path) {
  // With the widest types first, every array is aligned for a reader that maps the file.
  std::vector<const Arrays::value_type*> order;
  for (std::size_t size = sizeOf(DataType::Complex128); size != 0; size /= 2) {
    for (const auto& each : arrays) {
      if (sizeOf(each.second.dataType()) == size) order.push_back(&each);
    }
  }

  std::string header = metadata.empty() ? "" : fmt::format(",\"{}\":{}", metadataKey, jsonText(metadata));
  std::vector<std::string_view> pieces(2);
  std::size_t offset = 0;
  for (const auto* each : order) {
    const auto& [name, array] = *each;
    const std::string_view code = storedTypeOf(array.dataType()).inSafetensors;
    if (code.empty())
      fail("array {} is {}, which safetensors lacks; .npz has it", shown(name), array.dataType());
    if (name == metadataKey) fail("safetensors keeps the name {} for itself", shown(name));
    const std::size_t begin = std::exchange(offset, offset + pieces.emplace_back(bytesOf(array)).size());
    const Json description = {
        {"dtype", code}, {"shape", array.shape().toVector()}, {"data_offsets", {begin, offset}}};
    header += fmt::format(",{}:{}", jsonText(name), jsonText(description));
  }
  header.replace(0, 1, "{").push_back('}');
  header.append(-header.size() % lengthBytes, ' ');
  const std::uint64_t length = header.size();
  if (length > longestSafetensorsHeader)
    fail("its header would have {} bytes, but the limit is {}", length, longestSafetensorsHeader);
  pieces[0] = {reinterpret_cast<const char*>(&length), lengthBytes};
  pieces[1] = header;
  writeFile(path, pieces);
}

}  // namespace dodiff::detail
