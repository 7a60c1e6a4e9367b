#include "c_source/c_workspace.hpp"

#include <algorithm>

#include "autodiff/program/c_code.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/errors/fail.hpp"
#include "memory/memory.hpp"

namespace dodiff::detail {
namespace {

/// The planner aligns each block, which would waste most of a scalar's. So it is told that each element fills
/// a unit of that alignment.
constexpr auto bytesPerElement = static_cast<std::int64_t>(bufferAlignment);

std::int64_t cSizeOf(std::string_view type) {
  if (type == "double" || type.ends_with("64_t")) return 8;
  return type == "float" || type.ends_with("32_t") ? 4 : 1;
}

/// Such as "floats" and "int32s".
std::string memberFor(std::string_view type) { return fmt::format("{}s", type.substr(0, type.find('_'))); }

/// All that the planner reads of a program, with no sizes yet.
Program outlineOf(const Program& program, const std::vector<CDemand>& demands) {
  Program outline;
  outline.passes = program.passes;
  for (const Value& value : program.values)
    outline.values.push_back({.type = {DataType::UInt8, {0}}, .source = value.source, .root = value.root});
  for (const ValueId id : program.outputs) outline.values[program.rootOf(id)].source = Value::Source::Fed;
  for (const Program::Assignment& each : program.overwrites)
    outline.values[each.value].source = Value::Source::Fed;
  for (const Instruction& instruction : program.instructions) {
    outline.instructions.push_back({nullptr,
                                    instruction.inputs,
                                    instruction.outputs,
                                    {.inPlace = demands[outline.instructions.size()].inPlace}});
  }
  return outline;
}

std::int64_t elementsOf(const CElements& elements, std::string_view type) {
  const auto found = elements.find(type);
  return found == elements.end() ? 0 : found->second;
}

}  // namespace

CLayout layOutWorkspace(const Program& program, const std::vector<CDemand>& demands, const CElements& taken) {
  Program outline = outlineOf(program, demands);
  std::map<std::string_view, std::vector<ValueId>> byType;
  for (const Instruction& instruction : program.instructions) {
    for (const ValueId id : instruction.outputs) {
      const TensorType& type = program.values[id].type;
      if (type.shape.elementCount() != 0) byType[cTypeOf(type.dataType)].push_back(id);
    }
  }
  for (const CDemand& demand : demands) {
    for (const auto& [type, count] : demand.scratch) byType[type];
  }

  CLayout layout{std::vector<std::int64_t>(program.values.size()), std::vector<CElements>(demands.size()),
                 taken};
  for (const auto& [type, ids] : byType) {
    for (const ValueId id : ids)
      outline.values[id].type.shape = {program.values[id].type.shape.elementCount(), bytesPerElement};
    for (std::size_t i = 0; i < demands.size(); ++i)
      outline.instructions[i].kernel.scratchBytes =
          byteCount({elementsOf(demands[i].scratch, type), bytesPerElement}, DataType::UInt8);
    const Storage storage = assignStorage(outline);
    const auto placeOf = [first = elementsOf(taken, type)](std::size_t bytes) {
      return first + static_cast<std::int64_t>(bytes) / bytesPerElement;
    };
    for (const ValueId id : ids) {
      layout.offsets[id] = placeOf(storage.offsets[id]);
      outline.values[id].type.shape = {0};
    }
    for (std::size_t i = 0; i < demands.size(); ++i) {
      if (demands[i].scratch.contains(type))
        layout.scratchOffsets[i].emplace(type, placeOf(storage.scratchOffsets[i]));
    }
    if (storage.arenaBytes != 0) layout.ends[std::string(type)] = placeOf(storage.arenaBytes);
  }
  return layout;
}

std::string workspaceAddress(std::string_view type, std::int64_t offset) {
  return fmt::format("workspace->{}{}", memberFor(type), offset == 0 ? "" : fmt::format(" + {}", offset));
}

std::string workspaceMembers(const CElements& elements) {
  std::string members;
  for (const std::int64_t size : {8, 4, 1}) {
    for (const auto& [type, count] : elements) {
      if (cSizeOf(type) == size) members += fmt::format("  {} {}[{}];\n", type, memberFor(type), count);
    }
  }
  return members.empty() ? "  char unused;\n" : members;
}

std::int64_t workspaceBytes(const CElements& elements) {
  std::int64_t bytes = 0;
  for (const auto& [type, count] : elements) bytes += count * cSizeOf(type);
  return std::max<std::int64_t>(1, ceilDivide(bytes, 8)) * 8;
}

}  // namespace dodiff::detail
