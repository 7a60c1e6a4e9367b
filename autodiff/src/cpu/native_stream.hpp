#pragma once

#include <deque>

#include "cpu/native_kernels.hpp"

namespace dodiff::detail {

/// Writes one native function. Scalar code gathers in a builder until a label, a jump or a call ends it, so
/// that what one step stores, the next has at hand.
class NativeStream {
 public:
  using Label = Assembler::Label;
  using HostCall = std::function<void(const Buffers&)>;

  NativeStream(Assembler& assembler, const std::string& name, std::size_t scratchBytes);

  /// The kernel's call, which owns all that the function refers to.
  struct Finished {
    HostCall run;
    std::size_t scratchBytes;
  };
  Finished finish();

  ScalarBuilder& scalars() { return builder_; }

  /// The offset of scratch memory for a count, or for an array.
  std::size_t newCell() { return assembler_.reserve(sizeof(std::int64_t)); }
  Place newArray(const TensorType& type);

  /// Does nothing where the condition `keeps` is true. Only a small array may have one.
  void copy(const TensorType& type, const Place& from, const Place& to, ScalarId keeps = noScalar);
  void add(const ScalarStep& step, std::span<const Place> inputs, std::span<const Place> outputs);

  /// Adds an unrolledEdit. The code that follows loads anew.
  void edit(const ScalarStep& step, std::span<const Place> inputs, std::span<const Place> outputs);

  /// `places` are the inputs' and then the outputs'. The call must outlive the function, unless it is kept.
  void call(const HostCall& run, std::span<const Place> places, std::size_t inputs, const Place& scratch);
  const HostCall& keep(HostCall run) { return owned_->kept.emplace_back(std::move(run)); }

  void require(ScalarId condition, std::function<void(std::int64_t)> raise);

  /// Failures from now on happen inside this node's step, until `leaveNode`.
  void enterNode(const Node* node) { nodes_.insert(nodes_.begin(), node); }
  void leaveNode() { nodes_.erase(nodes_.begin()); }

  Label label() { return assembler_.label(); }
  void place(Label label);
  void jump(Label label);
  void jumpUnless(ScalarId condition, Label label);

  /// As in Assembler.
  Place newPointer(const Place& place, std::size_t rows = 0, std::int64_t rowBytes = 0);

  /// A loop whose trip `write` adds. It ends by the repetition's count, or by `leaveUnless`.
  /// A straight trip has no label or call, and what it stores in its `frame` is for itself alone.
  struct Loop {
    Assembler::Repetition repetition;
    bool isStraight;
    Place frame;
    std::size_t frameBytes;
  };
  void loop(const Loop& loop, const std::function<void()>& write);
  void leaveUnless(ScalarId condition);

  /// In a straight trip, starts that trip again in code that `write` adds a second time, which is not
  /// straight. Returns false anywhere else. The trip must have changed nothing yet that it reads.
  bool restartIf(ScalarId condition);

 private:
  struct Called {
    const HostCall* run;
    std::size_t inputs;
  };

  struct Owned {
    std::vector<Failure> failures;
    std::deque<Called> called;
    std::deque<HostCall> kept;
  };

  struct OpenLoop {
    Label end;
    bool isStraight;
    bool restarts = false;
  };

  static bool callHost(const void* called, void* const* table, void* scratch, Mishap* mishap);

  void flush(std::optional<Label> out = {});
  std::uint32_t numberOf(Failure failure);

  Assembler& assembler_;
  ScalarBuilder builder_;
  std::shared_ptr<Owned> owned_ = std::make_shared<Owned>();
  std::vector<const Node*> nodes_;  // the innermost first
  std::vector<OpenLoop> loops_;
};

}  // namespace dodiff::detail
