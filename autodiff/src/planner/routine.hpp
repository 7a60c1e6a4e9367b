#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "dodiff/autodiff/plan_description.hpp"

#include "planner/program.hpp"

namespace dodiff::detail {

using Instants = std::vector<std::chrono::steady_clock::time_point>;

/// A program compiled into steps. It is immutable: all that a run changes lies in a frame, a block of memory
/// that holds the arena and then the steps' pointers. So clones share a routine, and a loop runs its body
/// in the scratch memory of its own step.
class Routine {
 public:
  /// Runs every pass. The graph must be locked now, and must outlive the routine.
  explicit Routine(Program program);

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
  void runPrologue(void* frame) const;

  /// If given a list, adds to it when each step starts, and when the last ends.
  void run(void* frame, Instants* instants = nullptr) const;

 private:
  struct Step {
    std::function<void(const Buffers&)> run;
    std::size_t firstInput, firstOutput;  // slots
    std::size_t scratchOffset;
    const Node* node;
    bool canFail;
  };

  struct Made {
    const Variable* variable;
    TensorType type;
    std::vector<const Node*> fused;
  };

  /// A pointer into the frame, or else to `fixed`.
  struct Address {
    bool inFrame;
    std::size_t offset;
    void* fixed;
  };

  void** tableOf(void* frame) const;
  void runSteps(std::span<const Step> steps, void* frame, Instants* instants) const;

  std::vector<Step> steps_;
  std::vector<Made> made_;  // by each step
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
