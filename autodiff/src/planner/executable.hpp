#pragma once

#include <memory>
#include <vector>

#include "planner/compile.hpp"

namespace dodiff::detail {

/// A compiled program with an arena of its own, and every pointer resolved. Its graph must outlive it.
class Executable {
 public:
  explicit Executable(std::shared_ptr<const CompiledProgram> compiled);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable() = default;

  /// Another with the same feeds.
  std::unique_ptr<Executable> clone() const;

  /// Whether the bindings have each feed, in the type and shape that it was compiled for.
  bool accepts(const Bindings& bindings) const;

  /// Ignores a variable that the program does not need. Throws on another type or shape.
  void bind(const Variable& placeHolder, const NDArray& array);
  void bind(const Bindings& bindings);

  /// Lets go of the feeds' arrays. They must be bound again before a run.
  void unbind();

  void run();

  /// These share the arena.
  const std::vector<NDArray>& outputs() const { return outputs_; }

 private:
  struct Feed {
    const Value* value;
    std::vector<std::size_t> slots = {};  // where it is in pointers_
    NDArray array = {};
    NDArray staging = {};  // what the steps read instead, if the array lies in the arena
    bool staged = false;
  };

  struct Step {
    const Instruction* instruction;
    Buffers buffers;
  };

  void* addressOf(ValueId id) const;
  void bind(Feed& feed, const NDArray& array);

  std::shared_ptr<const CompiledProgram> compiled_;
  std::shared_ptr<void> arena_;
  std::vector<void*> pointers_;  // each step's inputs, then its outputs
  std::vector<Step> steps_;
  std::vector<Feed> feeds_;
  std::vector<NDArray> outputs_;
};

}  // namespace dodiff::detail
