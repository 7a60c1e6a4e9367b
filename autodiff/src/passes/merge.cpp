#include <algorithm>
#include <memory>
#include <string>

#include "linalg/array/array_access.hpp"
#include "passes/passes.hpp"

namespace dodiff::detail {
namespace {

template <class T>
void append(std::string& key, const T* data, std::size_t count) {
  key.append(reinterpret_cast<const char*>(&count), sizeof count);
  key.append(reinterpret_cast<const char*>(data), count * sizeof(T));
}

void append(std::string& key, const TensorType& type) {
  key += static_cast<char>(type.dataType);
  append(key, std::to_address(type.shape.begin()), type.shape.rank());
}

/// Each use of a plain number is a constant of its own, so those go by their bits.
void appendInput(std::string& key, const Program& program, ValueId id) {
  const ValueId root = program.rootOf(id);
  const Value& value = program.values[root];
  const bool isNumber = value.source == Value::Source::Constant && value.type.shape.elementCount() == 1;
  append(key, program.values[id].type);
  key += isNumber ? 'n' : 'v';
  if (isNumber && value.array) {
    append(key, static_cast<const char*>(rawData(*value.array)), byteCount(*value.array));
  } else if (value.source != Value::Source::ShapeOnly) {
    append(key, &root, 1);
  }
}

/// Fills `key` with bytes that two instructions share only if they compute the same.
const std::string& keyOf(const Program& program, const Instruction& instruction, std::string& key) {
  key.clear();
  const std::string_view opName = instruction.node->op->opName();
  append(key, opName.data(), opName.size());
  for (const auto& [name, attribute] : instruction.node->op->attributes()) {
    append(key, name.data(), name.size());
    const auto appendValue = [&](const auto& value) {
      if constexpr (requires { value.data(); }) {
        append(key, value.data(), value.size());
      } else {
        append(key, &value, 1);
      }
    };
    std::visit(appendValue, attribute);
  }
  for (const ValueId id : instruction.inputs) appendInput(key, program, id);
  for (std::size_t i = 0; i < instruction.outputs.size(); ++i) {
    append(key, program.values[instruction.outputs[i]].type);
    key += instruction.unusedOutputs.has(i) ? '-' : '+';
  }
  return key;
}

}  // namespace

void mergeEqual(Program& program) {
  IndexTable earlier;
  earlier.reserve(program.instructions.size());
  std::string key;
  std::string otherKey;
  for (std::size_t index = 0; index < program.instructions.size(); ++index) {
    const Instruction& instruction = program.instructions[index];
    if (!instruction.node->traits.pure) continue;
    const std::size_t hash = std::hash<std::string>()(keyOf(program, instruction, key));
    const auto isSame = [&](std::size_t other) {
      return keyOf(program, program.instructions[other], otherKey) == key;
    };
    const Instruction& first = program.instructions[earlier.findOrAdd(hash, index, isSame)];
    for (std::size_t i = 0; &first != &instruction && i < instruction.outputs.size(); ++i)
      program.values[instruction.outputs[i]].root = first.outputs[i];
  }
}

}  // namespace dodiff::detail
