#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "program/back_end.hpp"

namespace dodiff::detail {

class Subroutine;
struct NativeWriter;
struct ScalarStep;

/// Where a routine runs, which decides what of it is native code.
struct Surroundings {
  NativeWriter* native = nullptr;  // null for none
  bool isBody = false;
  bool isInlined = false;  // into the native code of its loop or branch, which takes its own loops too
};

/// Rethrows the error being handled, as one of the node's step.
void failIn(const Node& node, const Error& error);

/// A program compiled into steps. It is immutable: all that a run changes lies in a frame, a block of memory
/// that holds the arena and then the steps' pointers. So clones share a routine, and a loop runs its body
/// in the scratch memory of its own step.
class Routine {
 public:
  Routine(Program program, const Surroundings& surroundings);
  Routine(const Routine&) = delete;
  Routine& operator=(const Routine&) = delete;
  ~Routine();

  std::size_t frameBytes() const;
  bool canFail() const;

  /// The graph must be locked.
  PlanDescription describe() const;

  /// The fed variables that matter, if only for their shapes, in the order that bind counts them.
  struct Feed {
    const Variable* variable;
    TensorType type;
    std::vector<std::size_t> slots = {};  // where the steps' pointers to it are
  };
  const std::vector<Feed>& feeds() const { return feeds_; }

  struct Output {
    TensorType type;
    std::size_t offset;  // in the frame
    std::vector<std::size_t> slots = {};
  };
  const std::vector<Output>& outputs() const { return outputs_; }

  /// Makes aligned memory a frame. Its feeds must then be bound.
  void open(void* frame) const;
  void bind(void* frame, std::size_t feed, const void* data) const;

  /// Makes runs write an output outside the frame. Outputs with the same value move together.
  void redirect(void* frame, std::size_t output, void* to) const;
  const void* addressOf(void* frame, std::size_t output) const;

  /// A loop calls this once its invariant feeds are bound.
  void runPrologue(void* frame, PlanStep* timed) const;

  /// `timed` and `instants` are null, or as in a Timing.
  void run(void* frame, PlanStep* timed, Instants* instants = nullptr) const;

  struct Call {
    std::function<void(const Buffers&)> run;
    std::size_t firstInput, firstOutput, end;  // slots
    std::size_t scratchOffset;
    const Node* node;
    bool canFail;
    std::vector<Subroutine> bodies;

    // What native code needs to take the step in; only in a routine that is inlined.
    bool isNativeControl = false;
    std::shared_ptr<const Step> step = {};
    std::shared_ptr<const ScalarStep> scalars = {};
    std::shared_ptr<const ScalarStep> scalarEdit = {};  // for where its output is its first input
  };
  std::span<const Call> prologue() const;
  std::span<const Call> afterPrologue() const;

  /// A pointer into the frame, or else to `fixed`.
  struct Address {
    bool inFrame;
    std::size_t offset;
    void* fixed;
  };
  const std::vector<Address>& slots() const { return slots_; }

 private:
  struct Made {
    const Variable* variable;
    TensorType type;
    std::vector<const Node*> fused;
    bool keeps;  // if it has no node, whether it is a KeptStep
  };

  void** tableOf(void* frame) const;
  void runSteps(std::size_t begin, std::size_t end, void* frame, PlanStep* timed, Instants* instants) const;
  void runOrUndo(void* frame, PlanStep* timed, Instants* instants) const;
  void call(const Call& step, void* frame, PlanStep* timed) const;

  std::vector<Call> steps_;
  std::vector<std::pair<std::size_t, Call>> undoing_;  // each with its Program::undoAfter
  std::vector<Made> made_;                             // by each step
  std::vector<Address> slots_;
  std::vector<Feed> feeds_;
  std::vector<Output> outputs_;
  std::vector<NDArray> arrays_;  // behind the fixed addresses
  std::size_t prologueSteps_ = 0;
  std::size_t arenaBytes_ = 0;
  std::size_t liveBytes_ = 0;
  std::int64_t* runs_ = nullptr;  // the graph's count of runs, if a step draws by it
  std::vector<std::size_t> runNumberSlots_;
};

}  // namespace dodiff::detail
