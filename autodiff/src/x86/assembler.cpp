#include "native/assembler.hpp"

#include <algorithm>
#include <set>

#include "native/code_memory.hpp"
#include "x86/instructions.hpp"

namespace dodiff::detail {
namespace x86 {
namespace {

/// The code for two registers' worth of positions, with their instructions in turn. One alone would often be
/// a single chain, in which each instruction waits for the last.
ScalarCode interleaved(const ScalarCode& code, const Lanes& lanes) {
  ScalarCode both;
  std::vector<std::array<ScalarId, 2>> places(code.size());
  for (std::size_t id = 0; id < code.size(); ++id) {
    for (const std::size_t half : {0, 1}) {
      ScalarInstruction instruction = code[id];
      for (ScalarId& operand : instruction.operands)
        operand = operand == noScalar ? noScalar : places[operand][half];
      if (instruction.base == Place::Base::Input || instruction.base == Place::Base::Output)
        instruction.bits += half * lanes.count() * sizeOf(instruction.type);
      if (half == 0 || instruction != both.back()) both.push_back(instruction);
      places[id][half] = both.size() - 1;
    }
  }
  return both;
}

/// Loops are as wide as the library's precompiled ones, but for those that fit half a register.
int widthFor([[maybe_unused]] std::int64_t bytes) {
#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
  if (bytes > ymmBytes) return zmmBytes;
#endif
  return ymmBytes;
}

class X86Assembler final : public Assembler {
 public:
  std::shared_ptr<const void> finish() override {
    x_.finish();
    memory_->load({x_.getCode(), x_.getSize()});
    return memory_;
  }

  NativeFunction vectorLoop(const std::string& name, const ScalarCode& code, std::size_t laneBytes,
                            std::span<const std::int64_t> counts) override {
    const std::int64_t longest = std::ranges::max(counts);
    const Lanes whole{static_cast<int>(laneBytes), widthFor(longest * static_cast<int>(laneBytes))};
    const int lanes = whole.count();
    const int round = longest >= std::int64_t{8} * lanes ? 2 * lanes : lanes;
    std::set<int> tails;
    for (const std::int64_t count : counts) tails.insert(static_cast<int>(count % lanes));
    tails.erase(0);

    begin(name, 0);
    x_.xor_(x_.r15d, x_.r15d);
    if (round > lanes) loopOver(interleaved(code, whole), whole, round);
    if (std::ranges::any_of(
            counts, [&](std::int64_t count) { return (round > lanes ? count % round : count) >= lanes; }))
      loopOver(code, whole, lanes);
    for (const int tail : tails) {
      Xbyak::Label& skipped = x_.newLabel();
      x_.lea(x_.rax, x_.ptr[x_.r15 + tail]);
      x_.cmp(x_.rax, x_.qword[x_.rsp + stack::lastParameter]);
      x_.jne(skipped, Generator::T_NEAR);
      const Lanes part{whole.bytes, whole.width, tail};
      beginTail(x_, part);
      writeStraight(code, part, nullptr);
      x_.forgetPointers();
      x_.L(skipped);
    }
    x_.vzeroupper();
    return end();
  }

  void begin(const std::string& name, std::size_t scratchBytes) override {
    name_ = name;
    start_ = x_.getSize();
    x_.beginFunction(scratchBytes);
  }

  NativeFunction end() override {
    const std::size_t scratchBytes = x_.endFunction();
    labels_.clear();
    table_ = {};
    return {memory_->addFunction(name_, start_, x_.getSize()), scratchBytes};
  }

  std::size_t reserve(std::size_t bytes) override { return x_.reserve(bytes); }

  Label label() override {
    labels_.push_back(&x_.newLabel());
    return labels_.size() - 1;
  }

  void place(Label label) override { x_.L(*labels_[label]); }
  void jump(Label label) override { x_.jmp(*labels_[label], Generator::T_NEAR); }

  void run(const ScalarCode& code, std::optional<Label> out) override {
    writeStraight(code, {}, out ? labels_[*out] : nullptr);
    x_.forgetPointers();
  }

  void repeat(const ScalarCode& code, const Repetition& repetition, Label out) override {
    constexpr std::size_t mostCarries = 10;
    const Liveness liveness(code, mostCarries, false);
    Registers registers(x_, code, liveness, {});
    x_.pinPointers(code);
    registers.loadCarries();
    if (repetition.tripsLeft) x_.mov(x_.r15, x_.cell(*repetition.tripsLeft));
    const Xbyak::Label& start = startLoop();
    Xbyak::Label& restart = x_.newLabel();
    writeInstructions(x_, code, {}, registers, {labels_[out], &restart});
    registers.passOnCarries();
    for (const auto& [pointer, bytes] : repetition.advances) x_.advance(pointer, bytes);
    if (repetition.tripsLeft) x_.dec(x_.r15);
    goBack(start, repetition);
    jump(out);
    x_.L(restart);
    if (repetition.tripsLeft) x_.mov(x_.cell(*repetition.tripsLeft), x_.r15);
    x_.unpinPointers();
  }

  void repeatFrom(Label start, const Repetition& repetition) override {
    for (const auto& [pointer, bytes] : repetition.advances) x_.advance(pointer, bytes);
    if (repetition.tripsLeft) x_.dec(x_.cell(*repetition.tripsLeft));
    goBack(*labels_[start], repetition);
  }

  Place newPointer(const Place& place, std::size_t rows, std::int64_t rowBytes) override {
    x_.lea(x_.rax, x_.ptr[x_.addressOf(place)]);
    if (rowBytes != 0) {
      x_.mov(x_.rdx, rowBytes);
      x_.imul(x_.rdx, x_.cell(rows));
      x_.add(x_.rax, x_.rdx);
    }
    x_.forgetPointers();
    return x_.newPointer(x_.rax);
  }

  void call(HostEntry function, const void* context, std::span<const Place> places, const Place& scratch,
            std::uint32_t failure) override {
    if (places.size() > table_.size) table_ = {reserve(16 * places.size()), 2 * places.size()};
    for (std::size_t i = 0; i < places.size(); ++i) {
      x_.lea(x_.rax, x_.ptr[x_.addressOf(places[i])]);
      x_.mov(x_.cell(table_.offset + 8 * i), x_.rax);
    }
    x_.lea(x_.rdx, x_.ptr[x_.addressOf(scratch)]);
    x_.forgetPointers();
    x_.mov(x_.rdi, reinterpret_cast<std::uintptr_t>(context));
    x_.lea(x_.rsi, x_.cell(table_.offset));
    x_.mov(x_.rcx, x_.qword[x_.rsp + stack::lastParameter]);
    x_.mov(x_.rax, reinterpret_cast<std::uintptr_t>(function));
    x_.call(x_.rax);
    x_.test(x_.al, x_.al);
    x_.jz(x_.seldom([this, failure] { x_.returnFailure(failure); }), Generator::T_NEAR);
  }

 private:
  struct Table {
    std::size_t offset = 0, size = 0;
  };

  void writeStraight(const ScalarCode& code, const Lanes& lanes, const Xbyak::Label* out) {
    const Liveness liveness(code, 0, lanes.isVector());
    Registers registers(x_, code, liveness, lanes);
    writeInstructions(x_, code, lanes, registers, {out, nullptr});
  }

  const Xbyak::Label& startLoop() {
    Xbyak::Label& start = x_.newLabel();
    x_.nop(-x_.getSize() % ymmBytes);
    x_.L(start);
    return start;
  }

  void goBack(const Xbyak::Label& start, const Repetition& repetition) {
    repetition.tripsLeft ? x_.jnz(start, Generator::T_NEAR) : x_.jmp(start, Generator::T_NEAR);
  }

  /// For as long as `step` more positions are left.
  void loopOver(const ScalarCode& code, const Lanes& lanes, int step) {
    Xbyak::Label& done = x_.newLabel();
    x_.mov(x_.rax, x_.qword[x_.rsp + stack::lastParameter]);
    x_.sub(x_.rax, step);
    x_.mov(x_.qword[x_.rsp + stack::limit], x_.rax);
    x_.cmp(x_.r15, x_.rax);
    x_.jg(done, Generator::T_NEAR);
    x_.pinPointers(code);
    const Xbyak::Label& start = startLoop();
    writeStraight(code, lanes, nullptr);
    x_.add(x_.r15, step);
    x_.cmp(x_.r15, x_.qword[x_.rsp + stack::limit]);
    x_.jle(start, Generator::T_NEAR);
    x_.forgetPointers();
    x_.L(done);
  }

  Generator x_;
  std::shared_ptr<CodeMemory> memory_ = std::make_shared<CodeMemory>();

  // Of the function that is being written.
  std::string name_;
  std::size_t start_ = 0;
  std::vector<Xbyak::Label*> labels_;
  Table table_;  // for calls of the host
};

}  // namespace
}  // namespace x86

std::unique_ptr<Assembler> Assembler::make() {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !CodeMemory::isAllowed())
    return nullptr;
  return std::make_unique<x86::X86Assembler>();
}

}  // namespace dodiff::detail
