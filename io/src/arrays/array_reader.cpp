#include <set>
#include <utility>

#include "arrays/npy.hpp"
#include "arrays/npz.hpp"
#include "arrays/safetensors.hpp"
#include "io/array_formats.hpp"
#include "json.hpp"
#include "text.hpp"

namespace dodiff::detail {
namespace {

namespace fs = std::filesystem;

std::string startOf(const InputFile& file) {
  if (file.size() == 0) fail("it is empty");
  return file.text(0, std::min<std::uint64_t>(file.size(), 32));
}

ArrayEntry npyEntry(const std::shared_ptr<const InputFile>& file, const std::string& name) {
  const auto describe = [file] {
    std::uint64_t offset = 0;
    return readNpyHeader(
        [&](void* to, std::size_t bytes) { file->read(std::exchange(offset, offset + bytes), bytes, to); },
        file->size());
  };
  return {name, describe, bytesBefore(file, file->size())};
}

Safetensors contentOf(const fs::path& path, const std::shared_ptr<const InputFile>& file) {
  const std::string start = startOf(*file);
  if (startsAsSafetensors(*file)) return readSafetensorsHeader(file);
  if (start.starts_with(npyMagic)) return {{}, {npyEntry(file, path.stem().string())}};
  if (start.starts_with("PK")) return {{}, npzEntries(*file)};
  if (start.starts_with("version https://git-lfs"))
    fail("it is a Git LFS pointer; fetch the file that it stands for");
  fail("it is not a .npy, .npz or .safetensors file, or is cut short within its first bytes");
}

bool isIndex(const InputFile& file) {
  const std::string start = startOf(file);
  std::string_view text = withoutByteOrderMark(start);
  skipAny(text, " \t\r\n");
  return text.starts_with('{') && !startsAsSafetensors(file);
}

/// Hugging Face's index of shards. Its "weight_map" gives the file that holds each array.
Safetensors contentOfShards(const fs::path& path, const InputFile& file) {
  if (file.size() > longestSafetensorsHeader)
    fail("it has {} bytes, but the limit for an index is {}", file.size(), longestSafetensorsHeader);
  Safetensors whole;
  const auto homes = readingJson("its JSON", [&] {
    const Json index = parseJson(file.text(0, file.size()));
    if (!index.contains("weight_map"))
      fail("it is JSON, but has no \"weight_map\", as an index of shards does");
    const Json metadata = index.value("metadata", Json::object());
    for (const auto& each : metadata.items()) {
      if (each.value().is_string()) whole.metadata.emplace(each.key(), each.value().get<std::string>());
    }
    return index["weight_map"].get<std::map<std::string, std::string>>();
  });

  std::set<std::string> shards;
  for (const auto& [name, shard] : homes) shards.insert(shard);
  for (const std::string& shard : shards) {
    Safetensors part = during([&] { return "its shard " + shown(shard); },
                              [&] {
                                const fs::path own = fileBeside(path, shard);
                                return contentOf(own, std::make_shared<const InputFile>(own));
                              });
    whole.metadata.merge(part.metadata);
    for (ArrayEntry& entry : part.entries) {
      if (!homes.contains(entry.name) || homes.at(entry.name) == shard)
        whole.entries.push_back(std::move(entry));
    }
  }
  const auto found = byName(whole.entries);
  for (const auto& [name, shard] : homes) {
    const bool isTied = whole.metadata.contains(name) && found.contains(whole.metadata.at(name));
    if (!found.contains(name) && !isTied) fail("its shard {} lacks the array {}", shown(shard), shown(name));
  }
  return whole;
}

/// Tied weights are stored once. The metadata then has each other name as a key, and that one as its value.
ArrayEntries withTiedNames(Safetensors content) {
  const auto stored = byName(content.entries);
  ArrayEntries tied;
  for (const auto& [key, value] : content.metadata) {
    if (key == "format" || key.starts_with("dodiff.") || stored.contains(key) || !stored.contains(value))
      continue;
    ArrayEntry& entry = tied.emplace_back(*stored.at(value));
    entry.original = std::exchange(entry.name, key);
  }
  content.entries.insert(content.entries.end(), tied.begin(), tied.end());
  return std::move(content.entries);
}

}  // namespace

bool holdsArrays(const fs::path& path) {
  const InputFile file(path);
  const std::string start = startOf(file);
  return startsAsSafetensors(file) || start.starts_with(npyMagic) || start.starts_with("PK\3\4") ||
         isIndex(file);
}

ArrayEntries entriesIn(const fs::path& path) {
  const auto file = std::make_shared<const InputFile>(path);
  return withTiedNames(isIndex(*file) ? contentOfShards(path, *file) : contentOf(path, file));
}

}  // namespace dodiff::detail
