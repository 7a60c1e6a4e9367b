// A region with every shape fixed: what the planner's passes rewrite.
#pragma once

#include <cstddef>
#include <optional>
#include <unordered_map>
#include <vector>

#include "autodiff/kernel.hpp"
#include "autodiff/region.hpp"

namespace dodiff::detail {

using ValueId = std::size_t;
using ValueList = ShortList<ValueId>;

/// In place of an index.
inline constexpr std::size_t none = SIZE_MAX;

struct Value {
  enum class Source {
    Fed,
    Stored,  // a var or a state
    Constant,
    ShapeOnly,
    Computed,
  };

  TensorType type;
  Source source;
  const Variable* variable = nullptr;  // unless Computed
  std::optional<NDArray> array = {};   // if Fed, Stored or Constant, and while something reads it
  ValueId root = 0;                    // whose bytes it shares, if not its own; see rootOf
  bool invariant = false;              // the same in each run of a loop's body
};

struct Instruction {
  const Node* node;  // which makes the first output; null for a plain copy or a KeptStep
  ValueList inputs;
  ValueList outputs;
  Kernel kernel = {};
  std::vector<const Node*> fused = {};  // all that it computes, if more than one
  ArgSet unusedOutputs = {};            // which the kernel may leave unwritten
};

struct Program {
  struct Assignment {
    ValueId target;
    ValueId value;
  };

  ValueId add(Value value) {
    value.root = values.size();
    return values.emplace_back(std::move(value)).root;
  }

  /// The value that owns the bytes.
  ValueId rootOf(ValueId id) const {
    while (values[id].root != id) id = values[id].root;
    return id;
  }

  std::vector<TensorType> typesOf(std::span<const ValueId> ids) const {
    std::vector<TensorType> types;
    for (const ValueId id : ids) types.push_back(values[id].type);
    return types;
  }

  /// What must outlast the instructions: the outputs, and the updates' values.
  std::vector<ValueId> results() const {
    std::vector<ValueId> ids = outputs;
    for (const Assignment& update : updates) ids.push_back(update.value);
    return ids;
  }

  /// How often each value is an input or a result.
  std::vector<std::size_t> readerCounts() const {
    std::vector<std::size_t> readers(values.size());
    for (const ValueId id : results()) ++readers[id];
    for (const Instruction& instruction : instructions) {
      for (const ValueId id : instruction.inputs) ++readers[id];
    }
    return readers;
  }

  std::vector<Value> values;
  std::vector<Instruction> instructions;  // each after those that it reads
  std::vector<ValueId> feeds;             // the bound variables that matter, if only for their shapes
  std::vector<ValueId> outputs;
  std::vector<Assignment> updates;
  std::vector<Assignment> overwrites;  // values that are to be made in a leaf's memory
  std::size_t keptBytes = 0;           // of the constants that the passes have made
  /// The last instructions run only if the program throws, last first. For each, how many steps must have
  /// run.
  std::vector<std::size_t> undoAfter;
  std::size_t prologueSteps = 0;  // the first instructions, which run once before a loop
  Passes passes;
  bool checksNonFinite = false;
};

}  // namespace dodiff::detail
