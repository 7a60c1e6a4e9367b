#include "io/saved_model.hpp"

#include <set>

#include <fmt/ranges.h>
#include <zlib.h>

#include "arrays/safetensors.hpp"
#include "json.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/shape_rules.hpp"
#include "linalg/array/type_set.hpp"
#include "text.hpp"

namespace dodiff::detail {
namespace {

constexpr int formatVersion = 1;

constexpr const char* versionKey = "dodiff.version";
constexpr const char* graphKey = "dodiff.graph";
constexpr const char* complexKey = "dodiff.complex";
constexpr const char* checksumKey = "dodiff.checksum";

/// Where the graph goes if it is too long for a header, even with each of its characters escaped.
constexpr const char* graphArray = "dodiff/graph";
constexpr std::size_t longestGraphInHeader = 32 << 20;

/// zlib would take the null pointer of an empty array as a call to start anew.
std::uint32_t extended(std::uint32_t sum, std::string_view bytes) {
  return bytes.empty() ? sum : crc32_z(sum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

// The checksum covers what the file says, not where: a tool may write the same arrays and metadata in another
// order.

std::uint32_t crcOf(const Metadata& metadata) {
  std::uint32_t sum = 0;
  for (const char* key : {versionKey, complexKey, graphKey})
    sum = extended(metadata.contains(key) ? extended(sum, metadata.at(key)) : sum, "\n");
  return sum;
}

std::string headingOf(const std::string& name, DataType type, const Shape& shape) {
  return fmt::format("{}\n{}\n{}\n", name, storedTypeOf(type).inSafetensors,
                     fmt::join(shape.toVector(), ","));
}

std::string textOfCrc(std::uint32_t sum) { return fmt::format("crc32:{:08x}", sum); }

void requireChecksum(Safetensors& file) {
  const EntryReader reader;
  std::uint32_t sum = crcOf(file.metadata);
  for (const auto& [name, entry] : byName(file.entries)) {
    const StoredArray stored = described(*entry);
    const DataType type = stored.type->dataType;
    sum = extended(sum, headingOf(entry->name, type, stored.shape));
    reader.visit(*entry, stored, [&](const void* elements, std::int64_t count) {
      sum = extended(sum, {static_cast<const char*>(elements), count * sizeOf(type)});
    });
  }
  if (const std::string& given = file.metadata[checksumKey]; given != textOfCrc(sum))
    fail("it is damaged: its checksum is {}, but its content gives {}", shown(given), shown(textOfCrc(sum)));
}

/// The same buffer in another type and shape.
NDArray reinterpreted(const NDArray& array, DataType type, const Shape& shape) {
  return ArrayAccess::make(shape, type, {std::make_shared<NDArray>(array), const_cast<void*>(rawData(array))},
                           false);
}

NDArray asPairs(const NDArray& complex) {
  std::vector<std::int64_t> sizes = complex.shape().toVector();
  sizes.push_back(2);
  return reinterpreted(complex, realTypeOf(complex.dataType()), sizes);
}

StoredArray asComplex(const StoredArray& pairs) {
  const Shape& shape = pairs.shape;
  const DataType type = pairs.type->dataType;
  if (!types::floating.has(type) || pairs.type->convert != nullptr || shape.rank() == 0 || shape[-1] != 2)
    fail("it is damaged: a complex array is not stored as pairs");
  return {&storedTypeOf(type == DataType::Float32 ? DataType::Complex64 : DataType::Complex128),
          subShape(shape, 0, shape.rank() - 1)};
}

void joinPairs(ArrayEntries& entries, const std::string& list) {
  auto names = readingJson("its header", [&] { return parseJson(list).get<std::set<std::string>>(); });
  for (ArrayEntry& entry : entries) {
    if (names.erase(entry.name) != 0)
      entry.describe = [stored = asComplex(described(entry))] { return stored; };
  }
  if (!names.empty()) fail("it is damaged: it lacks the complex array {}", shown(*names.begin()));
}

void requireVersion(const Metadata& metadata) {
  if (!metadata.contains(versionKey))
    fail("it holds arrays but no dodiff graph; loadArrays or loadWeights reads it");
  const std::optional<int> version = parse<int>(metadata.at(versionKey));
  if (!version || *version < 1) fail("it is damaged: its version is {}", shown(metadata.at(versionKey)));
  if (*version > formatVersion)
    fail("it has format version {}, but this release of dodiff reads up to {}; use a later one", *version,
         formatVersion);
}

Safetensors openModel(const std::filesystem::path& path) {
  const auto file = std::make_shared<const InputFile>(path);
  if (!startsAsSafetensors(*file))
    fail("it is not a safetensors file, as a saved model is, or is cut short within its first bytes");
  Safetensors content = readSafetensorsHeader(file);
  requireVersion(content.metadata);
  requireChecksum(content);
  if (content.metadata.contains(complexKey)) joinPairs(content.entries, content.metadata[complexKey]);
  return content;
}

}  // namespace

std::uint32_t crcOf(const Arrays& arrays, std::uint32_t sum) {
  for (const auto& [name, array] : arrays)
    sum = extended(extended(sum, headingOf(name, array.dataType(), array.shape())), bytesOf(array));
  return sum;
}

void writeModel(const SavedModel& model, const std::filesystem::path& path) {
  refuseExtensions(path, "safetensors", {".npy", ".npz", ".onnx", ".pb", ".pbtxt"});
  Metadata metadata = {{versionKey, std::to_string(formatVersion)}};
  Arrays arrays = model.arrays;
  Json complex = Json::array();
  for (auto& [name, array] : arrays) {
    if (!types::complex.has(array.dataType())) continue;
    complex.push_back(name);
    array = asPairs(array);
  }
  if (!complex.empty()) metadata[complexKey] = jsonText(complex);
  if (model.graph.size() <= longestGraphInHeader) {
    metadata[graphKey] = model.graph;
  } else {
    arrays[graphArray] = ArrayAccess::view({model.graph.size()}, DataType::UInt8, model.graph.data(), true);
  }
  const std::string checksum = textOfCrc(crcOf(arrays, crcOf(metadata)));
  metadata[checksumKey] = checksum;
  writeSafetensors(arrays, metadata, path);
}

ArrayEntries entriesOfModel(const std::filesystem::path& path) { return openModel(path).entries; }

SavedModel readModel(const std::filesystem::path& path) {
  auto [metadata, entries] = openModel(path);
  SavedModel model{{}, readEntries(entries, {.maxBytes = INT64_MAX})};  // the file's own size bounds them
  const auto longGraph = model.arrays.extract(graphArray);
  model.graph = longGraph ? std::string(bytesOf(longGraph.mapped())) : std::move(metadata[graphKey]);
  return model;
}

bool isModelFile(const std::filesystem::path& path) {
  const auto file = std::make_shared<const InputFile>(path);
  return startsAsSafetensors(*file) && readSafetensorsHeader(file).metadata.contains(versionKey);
}

}  // namespace dodiff::detail
