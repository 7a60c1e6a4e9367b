// The arrays of an open file, which are read only when they are asked for.
#pragma once

#include <memory>

#include "dodiff/io/array_files.hpp"

#include "io/files.hpp"
#include "io/stored_array.hpp"

namespace dodiff::detail {

struct ArrayEntry {
  using Reading = std::function<void(const ByteSource&)>;

  std::string name;
  std::function<StoredArray()> describe;  // throws if it cannot be read, or its sizes are not the file's
  std::function<void(const StoredArray&, const Reading&)> open;
  bool mayBeDamaged = false;  // in a way that only reading it shows
  std::string original = {};  // the entry that this is another name for, if any
};

using ArrayEntries = std::vector<ArrayEntry>;

/// The `open` of an entry whose bytes lie in a file as they are, up to `end`.
decltype(ArrayEntry::open) bytesBefore(std::shared_ptr<const InputFile> file, std::uint64_t end);

/// describe, with the entry's name in its errors.
StoredArray described(const ArrayEntry& entry);

/// Reads entries a piece at a time, through buffers of its own.
class EntryReader {
 public:
  /// Takes elements in their DataType, in the file's order.
  using Visit = std::function<void(const void* elements, std::int64_t count)>;

  EntryReader();

  void visit(const ArrayEntry& entry, const StoredArray& stored, const Visit& visit) const;

  /// The target has the entry's shape, and any type.
  void readInto(const ArrayEntry& entry, const StoredArray& stored, const NDArray& target) const;

  NDArray read(const ArrayEntry& entry, const StoredArray& stored) const;

 private:
  void readInOrder(const ArrayEntry& entry, const StoredArray& stored, const NDArray& target) const;

  std::shared_ptr<void> raw_, converted_;
};

/// Throws on a name that two entries have.
std::map<std::string_view, const ArrayEntry*> byName(const ArrayEntries& entries);

/// Checks all the chosen entries before it reads the first. Names for one array share its buffer.
Arrays readEntries(const ArrayEntries& entries, const LoadArraysOptions& options);

}  // namespace dodiff::detail
