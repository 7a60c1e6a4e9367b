#include "io/array_entry.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "io/listing.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/elementwise/element_map.hpp"
#include "linalg/walk/strided_copy.hpp"
#include "text.hpp"

namespace dodiff::detail {
namespace {

constexpr std::int64_t pieceElements = 1 << 14;

void swapBytes(void* data, std::int64_t count, const StoredType& type) {
  const std::size_t part = type.size / (types::complex.has(type.dataType) ? 2 : 1);
  auto* bytes = static_cast<char*>(data);
  for (std::size_t at = 0; at < count * type.size; at += part) std::reverse(bytes + at, bytes + at + part);
}

template <class Body>
auto withEntry(const ArrayEntry& entry, const Body& body) {
  return during([&] { return "array " + shown(entry.name); }, body);
}

/// By reference, since a std::function would allocate for more.
template <class Reading>
void open(const ArrayEntry& entry, const StoredArray& stored, const Reading& reading) {
  withEntry(entry, [&] { entry.open(stored, std::cref(reading)); });
}

}  // namespace

decltype(ArrayEntry::open) bytesBefore(std::shared_ptr<const InputFile> file, std::uint64_t end) {
  return [file = std::move(file), end](const StoredArray& stored, const ArrayEntry::Reading& reading) {
    std::uint64_t offset = end - stored.bytes();
    reading(
        [&](void* to, std::size_t bytes) { file->read(std::exchange(offset, offset + bytes), bytes, to); });
  };
}

StoredArray described(const ArrayEntry& entry) { return withEntry(entry, entry.describe); }

EntryReader::EntryReader()
    : raw_(allocateBytes(pieceElements * sizeOf(DataType::Complex128))),
      converted_(allocateBytes(pieceElements * sizeOf(DataType::Int64))) {}

void EntryReader::visit(const ArrayEntry& entry, const StoredArray& stored, const Visit& visit) const {
  const StoredType& type = *stored.type;
  open(entry, stored, [&](const ByteSource& source) {
    for (std::int64_t left = stored.shape.elementCount(); left > 0; left -= pieceElements) {
      const std::int64_t count = std::min(left, pieceElements);
      source(raw_.get(), count * type.size);
      if (stored.isBigEndian) swapBytes(raw_.get(), count, type);
      if (type.convert != nullptr) type.convert(raw_.get(), count, converted_.get());
      visit(type.convert != nullptr ? converted_.get() : raw_.get(), count);
    }
  });
}

void EntryReader::readInOrder(const ArrayEntry& entry, const StoredArray& stored,
                              const NDArray& target) const {
  auto* to = static_cast<std::byte*>(writableData(target));
  if (stored.type->dataType == target.dataType() && stored.type->convert == nullptr && !stored.isBigEndian)
    return open(entry, stored, [&](const ByteSource& source) { source(to, stored.bytes()); });
  const ElementLoop convert = conversion(stored.type->dataType, target.dataType()).loop;
  const auto store = [&](const void* elements, std::int64_t count) {
    convert(count, std::exchange(to, to + count * sizeOf(target.dataType())), &elements, 0);
  };
  visit(entry, stored, std::cref(store));
}

void EntryReader::readInto(const ArrayEntry& entry, const StoredArray& stored, const NDArray& target) const {
  const Shape& shape = stored.shape;
  if (!stored.isColumnMajor || shape.rank() < 2 || stored.bytes() == 0)
    return readInOrder(entry, stored, target);
  const NDArray columns = allocateArray(shape, target.dataType());
  readInOrder(entry, stored, columns);
  Strides columnMajor(shape.rank());
  std::exclusive_scan(shape.begin(), shape.end(), columnMajor.begin(), std::int64_t{1}, std::multiplies());
  StridedCopy(target.dataType(), shape, {0, columnMajor}, {0, contiguousStrides(shape)})(
      rawData(columns), writableData(target));
}

NDArray EntryReader::read(const ArrayEntry& entry, const StoredArray& stored) const {
  NDArray array = withEntry(entry, [&] { return allocateArray(stored.shape, stored.type->dataType); });
  readInto(entry, stored, array);
  return array;
}

std::map<std::string_view, const ArrayEntry*> byName(const ArrayEntries& entries) {
  std::map<std::string_view, const ArrayEntry*> named;
  for (const ArrayEntry& entry : entries) {
    if (!named.emplace(entry.name, &entry).second) fail("it has two arrays named {}", shown(entry.name));
  }
  return named;
}

Arrays readEntries(const ArrayEntries& entries, const LoadArraysOptions& options) {
  const auto all = byName(entries);
  auto chosen = options.names.empty() ? all : decltype(byName(entries))();
  for (const std::string& name : options.names) {
    if (!all.contains(name))
      fail("it has no array {}, but only {}", shown(name), listing(std::views::keys(all)));
    chosen.insert(*all.find(name));
  }
  const auto storedName = [](const ArrayEntry* entry) -> const std::string& {
    return entry->original.empty() ? entry->name : entry->original;
  };
  std::map<std::string_view, StoredArray> stored;
  std::int64_t room = options.maxBytes;
  for (const ArrayEntry* entry : std::views::values(chosen)) {
    const auto [found, isNew] = stored.emplace(storedName(entry), described(*entry));
    if (isNew)
      room -= static_cast<std::int64_t>(byteCount(found->second.shape, found->second.type->dataType));
    if (room < 0) fail("its arrays take more than maxBytes, which is {}", options.maxBytes);
  }
  const EntryReader reader;
  std::map<std::string_view, NDArray> read;
  for (const auto& [name, each] : stored) read.emplace(name, reader.read(*all.at(name), each));
  Arrays arrays;
  for (const ArrayEntry* entry : std::views::values(chosen))
    arrays.emplace(entry->name, read.at(storedName(entry)));
  return arrays;
}

}  // namespace dodiff::detail
