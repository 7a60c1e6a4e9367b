// A graph as text and arrays, and the file that holds them. docs/files.md has the format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "dodiff/autodiff/op_registry.hpp"
#include "dodiff/autodiff/same_diff.hpp"

#include "io/array_entry.hpp"

namespace dodiff::detail {

struct SavedModel {
  std::string graph;
  Arrays arrays;
};

/// What the library names for itself.
inline bool isReservedName(std::string_view name) { return name.starts_with("dodiff/"); }

/// So that the arrays with plain names are the weights and the updaters' states.
inline std::string constantKey(const std::string& name) { return "dodiff/constant/" + name; }

/// Whether an op is one that only a user's registry can make.
bool isOwnOp(const DifferentialFunction& op);

/// Of its first so many variables. The arrays are the graph's own buffers. The caller holds its lock.
SavedModel flatten(const Graph& graph, std::size_t variableCount = SIZE_MAX);

/// The graph takes the arrays as its buffers.
SameDiff rebuild(const SavedModel& model, const OpRegistry& ownOps);

/// A copy of a graph of built-in ops, in which some vars or states have other values, of any shape, and some
/// nodes other attributes. Both go by name. Throws if an op does not take its new arguments.
SameDiff rebuiltWith(const SameDiff& sd, const Arrays& values,
                     const std::map<std::string, Attributes>& attributes);

/// The CRC-32 of their names, types, shapes and bytes, going on from `sum`.
std::uint32_t crcOf(const Arrays& arrays, std::uint32_t sum = 0);

void writeModel(const SavedModel& model, const std::filesystem::path& path);

/// Throws on a later version, or a wrong checksum.
SavedModel readModel(const std::filesystem::path& path);

/// The arrays of such a file, which are left in it. Only its version is checked.
ArrayEntries entriesOfModel(const std::filesystem::path& path);

/// Whether it is a safetensors file that has our metadata.
bool isModelFile(const std::filesystem::path& path);

}  // namespace dodiff::detail
