#pragma once

#include <memory>
#include <optional>

#include "cpu/routine.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {

/// A compiled body, to be run in its step's scratch memory.
class Subroutine {
 public:
  Subroutine(Body body, const Surroundings& surroundings);

  const Routine& routine() const { return *routine_; }

  /// Null if the parameter does not matter.
  const Routine::Feed* feedOf(std::size_t parameter) const;

  PlanBody describe() const { return {std::string(role_), routine_->describe().steps}; }

  std::size_t parameterCount() const { return feeds_.size(); }
  std::size_t frameBytes() const { return routine_->frameBytes(); }
  bool canFail() const { return routine_->canFail(); }

  void open(void* frame) const { routine_->open(frame); }
  void bind(void* frame, std::size_t parameter, const void* data) const;

  /// `steps` are those of stepsToTime.
  void runPrologue(void* frame, PlanStep* steps) const { routine_->runPrologue(frame, steps); }
  void run(void* frame, PlanStep* steps) const { routine_->run(frame, steps); }

  const void* result(void* frame, std::size_t index) const { return routine_->addressOf(frame, index); }

  /// Asks for a result to be computed at `to`, which the body must not read. copyResult then has less to do.
  void redirect(void* frame, std::size_t index, void* to) const { routine_->redirect(frame, index, to); }
  void copyResult(void* frame, std::size_t index, void* to) const;

 private:
  std::string_view role_;
  std::shared_ptr<const Routine> routine_;
  std::vector<std::optional<std::size_t>> feeds_;  // by parameter
  std::vector<std::size_t> resultBytes_;
};

/// The steps of one of a running step's bodies if those are being timed, and else null.
inline PlanStep* stepsToTime(const Buffers& buffers, std::size_t body) {
  return buffers.profile == nullptr ? nullptr : buffers.profile->bodies[body].steps.data();
}

}  // namespace dodiff::detail
