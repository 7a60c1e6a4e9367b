// Where a program's values lie in the caller's workspace.
//
// The workspace is a struct with an array for each C type. So no byte is ever used as two types, and the code
// keeps C's aliasing rules, whether the caller declares the struct or allocates it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "program/program.hpp"

namespace dodiff::detail {

/// Numbers of elements, by C type.
using CElements = std::map<std::string, std::int64_t, std::less<>>;

/// What a step asks of the memory.
struct CDemand {
  CElements scratch;
  std::vector<ArgSet> inPlace;
};

struct CLayout {
  std::vector<std::int64_t> offsets;      // by ValueId, for roots
  std::vector<CElements> scratchOffsets;  // by instruction
  CElements ends;
};

/// Places the Computed values above what is `taken`, but for the outputs, which have the caller's memory.
CLayout layOutWorkspace(const Program& program, const std::vector<CDemand>& demands, const CElements& taken);

/// A pointer into the parameter `workspace`.
std::string workspaceAddress(std::string_view type, std::int64_t offset);

/// The struct's members, widest first, so that there is no padding between them.
std::string workspaceMembers(const CElements& elements);

/// At least the struct's size.
std::int64_t workspaceBytes(const CElements& elements);

}  // namespace dodiff::detail
