// An array as a file holds it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "dodiff/linalg/ndarray.hpp"

namespace dodiff::detail {

struct StoredType {
  std::string_view inNumpy;        // without the byte order; empty if NumPy has none
  std::string_view inSafetensors;  // the same
  std::size_t size;
  DataType dataType;
  void (*convert)(const void* from, std::int64_t count,
                  void* to) = nullptr;  // null if the bytes are the same
};

/// Null if there is none.
const StoredType* storedTypeInNumpy(std::string_view code);
const StoredType* storedTypeInSafetensors(std::string_view code);

const StoredType& storedTypeOf(DataType type);

struct StoredArray {
  const StoredType* type;
  Shape shape;
  bool isBigEndian = false;
  bool isColumnMajor = false;

  std::uint64_t bytes() const { return shape.elementCount() * type->size; }
};

/// Throws on sizes that no array has.
Shape storedShape(const std::vector<std::int64_t>& sizes);

/// Puts the next so many bytes at an address, or throws.
using ByteSource = std::function<void(void* to, std::size_t bytes)>;

std::string_view bytesOf(const NDArray& array);

}  // namespace dodiff::detail
