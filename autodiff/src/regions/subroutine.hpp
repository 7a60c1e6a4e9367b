#pragma once

#include <memory>
#include <optional>

#include "autodiff/built_in_op.hpp"
#include "planner/routine.hpp"

namespace dodiff::detail {

/// Arrays with types but no data.
Bindings bindTypes(const VariableList& parameters, InputTypes types);

/// Whether a body heeds setNonFiniteCheck.
enum class NonFinite { AsGraphSays, Allowed };

/// A body compiled for given types, to be run in its node's scratch memory.
class Subroutine {
 public:
  /// `request` is the node's. In a loop, the first `changing` parameters are bound anew for each run, and the
  /// others once, before runPrologue.
  Subroutine(const VariableList& parameters, InputTypes types, const VariableList& results,
             const KernelRequest& request, std::optional<std::size_t> changing = {},
             NonFinite nonFinite = NonFinite::AsGraphSays);

  std::size_t frameBytes() const { return routine_->frameBytes(); }
  bool canFail() const { return routine_->canFail(); }

  void open(void* frame) const { routine_->open(frame); }
  void bind(void* frame, std::size_t parameter, const void* data) const;
  void runPrologue(void* frame) const { routine_->runPrologue(frame); }
  void run(void* frame) const { routine_->run(frame); }

  const void* result(void* frame, std::size_t index) const { return routine_->addressOf(frame, index); }

  /// Asks for a result to be computed at `to`, which the body must not read. copyResult then has less to do.
  void redirect(void* frame, std::size_t index, void* to) const { routine_->redirect(frame, index, to); }
  void copyResult(void* frame, std::size_t index, void* to) const;

 private:
  std::shared_ptr<const Routine> routine_;
  std::vector<std::optional<std::size_t>> feeds_;  // by parameter
  std::vector<std::size_t> resultBytes_;
};

}  // namespace dodiff::detail
