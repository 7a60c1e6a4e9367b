#include "arrays/stored_array.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <set>

#include "io/listing.hpp"
#include "linalg/array_access.hpp"
#include "linalg/error_context.hpp"
#include "linalg/fail.hpp"
#include "linalg/strided_copy.hpp"
#include "linalg/type_set.hpp"
#include "text.hpp"

namespace dodiff::detail {
namespace {

static_assert(std::endian::native == std::endian::little,
              "arrays are read and written as they lie in memory");

struct Bfloat16 {
  explicit operator float() const { return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16U); }
  std::uint16_t bits;
};

template <class From, class To>
void convert(const void* from, const NDArray& to) {
  const auto* first = static_cast<const From*>(from);
  std::transform(first, first + to.elementCount(), static_cast<To*>(writableData(to)), [](From value) {
    if constexpr (std::same_as<From, std::uint64_t>) {
      if (value > INT64_MAX) fail("it has the value {}, which no Int64 holds", value);
    }
    return static_cast<To>(value);
  });
}

/// The first row of each DataType is the one that is written.
constexpr auto storedTypes = std::to_array<StoredType>({
    {"b1", "BOOL", 1, DataType::Bool, convert<std::uint8_t, bool>},
    {"i1", "I8", 1, DataType::Int8},
    {"u1", "U8", 1, DataType::UInt8},
    {"i4", "I32", 4, DataType::Int32},
    {"i8", "I64", 8, DataType::Int64},
    {"f4", "F32", 4, DataType::Float32},
    {"f8", "F64", 8, DataType::Float64},
    {"c8", "C64", 8, DataType::Complex64},
    {"c16", "", 16, DataType::Complex128},
    {"i2", "I16", 2, DataType::Int32, convert<std::int16_t, std::int32_t>},
    {"u2", "U16", 2, DataType::Int32, convert<std::uint16_t, std::int32_t>},
    {"u4", "U32", 4, DataType::Int64, convert<std::uint32_t, std::int64_t>},
    {"u8", "U64", 8, DataType::Int64, convert<std::uint64_t, std::int64_t>},
    {"f2", "F16", 2, DataType::Float32, convert<_Float16, float>},
    {"", "BF16", 2, DataType::Float32, convert<Bfloat16, float>},
});

const StoredType* find(std::string_view code, std::string_view StoredType::* column) {
  const auto* found = std::ranges::find(storedTypes, code, column);
  return code.empty() || found == storedTypes.end() ? nullptr : found;
}

void swapBytes(void* data, const StoredArray& stored) {
  const std::size_t part = stored.type->size / (types::complex.has(stored.type->dataType) ? 2 : 1);
  auto* bytes = static_cast<char*>(data);
  for (std::size_t at = 0, end = stored.bytes(); at < end; at += part)
    std::reverse(bytes + at, bytes + at + part);
}

NDArray fromColumnMajor(const NDArray& array) {
  const Shape& shape = array.shape();
  Strides columnMajor(shape.rank());
  std::exclusive_scan(shape.begin(), shape.end(), columnMajor.begin(), std::int64_t{1}, std::multiplies());
  NDArray turned = allocateArray(shape, array.dataType());
  StridedCopy(array.dataType(), shape, {0, columnMajor}, {0, contiguousStrides(shape)})(rawData(array),
                                                                                        writableData(turned));
  return turned;
}

template <class Body>
auto withEntry(const ArrayEntry& entry, const Body& body) {
  return during([&] { return "array " + shown(entry.name); }, body);
}

std::vector<const ArrayEntry*> chosenEntries(const std::vector<ArrayEntry>& entries,
                                             const std::vector<std::string>& names) {
  std::set<std::string_view> wanted(names.begin(), names.end());
  std::set<std::string_view> seen;
  std::vector<const ArrayEntry*> chosen;
  for (const ArrayEntry& entry : entries) {
    if (!seen.insert(entry.name).second) fail("it has two arrays named {}", shown(entry.name));
    if (wanted.erase(entry.name) != 0 || names.empty()) chosen.push_back(&entry);
  }
  if (!wanted.empty()) fail("it has no array {}, but only {}", shown(*wanted.begin()), listing(seen));
  return chosen;
}

}  // namespace

const StoredType* storedTypeInNumpy(std::string_view code) { return find(code, &StoredType::inNumpy); }
const StoredType* storedTypeInSafetensors(std::string_view code) {
  return find(code, &StoredType::inSafetensors);
}
const StoredType& storedTypeOf(DataType type) {
  return *std::ranges::find(storedTypes, type, &StoredType::dataType);
}

Shape storedShape(const std::vector<std::int64_t>& sizes) {
  if (std::ranges::any_of(sizes, [](std::int64_t size) { return size < 0; }))
    fail("it is damaged: a size is negative");
  return {sizes, {}};
}

NDArray readArray(const StoredArray& stored, const ByteSource& source) {
  const NDArray array = allocateArray(stored.shape, stored.type->dataType);
  const std::shared_ptr<void> staging =
      stored.type->convert != nullptr ? allocateBytes(stored.bytes()) : nullptr;
  void* bytes = stored.type->convert != nullptr ? staging.get() : writableData(array);
  source(bytes, stored.bytes());
  if (stored.isBigEndian) swapBytes(bytes, stored);
  if (stored.type->convert != nullptr) stored.type->convert(bytes, array);
  return stored.isColumnMajor && stored.shape.rank() > 1 && stored.bytes() != 0 ? fromColumnMajor(array)
                                                                                : array;
}

std::string_view bytesOf(const NDArray& array) {
  return {static_cast<const char*>(rawData(array)), byteCount(array)};
}

Arrays readEntries(const std::vector<ArrayEntry>& entries, const LoadArraysOptions& options) {
  const std::vector<const ArrayEntry*> chosen = chosenEntries(entries, options.names);
  std::vector<StoredArray> stored;
  std::int64_t room = options.maxBytes;
  for (const ArrayEntry* entry : chosen) {
    const StoredArray& each = stored.emplace_back(withEntry(*entry, entry->describe));
    const auto bytes = static_cast<std::int64_t>(byteCount(each.shape, each.type->dataType));
    if (bytes > room) fail("its arrays take more than maxBytes, which is {}", options.maxBytes);
    room -= bytes;
  }
  Arrays arrays;
  for (std::size_t i = 0; i < chosen.size(); ++i)
    arrays.emplace(chosen[i]->name, withEntry(*chosen[i], [&] { return chosen[i]->read(stored[i]); }));
  return arrays;
}

}  // namespace dodiff::detail
