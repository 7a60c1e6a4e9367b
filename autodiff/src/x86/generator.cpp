#include "x86/generator.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

namespace dodiff::detail::x86 {
namespace {

using Base = Place::Base;

bool isDisplacement(std::int64_t offset) { return offset > INT32_MIN && offset < INT32_MAX; }

std::array<Xbyak::Reg64, 6> keptRegisters(const Generator& x) {
  return {x.rbp, x.rbx, x.r12, x.r13, x.r14, x.r15};
}

/// Xbyak's own `align` goes by the buffer's address, which is not the code's.
void padTo(Generator& x, std::size_t alignment) { x.nop(-x.getSize() % alignment); }

}  // namespace

void Generator::beginFunction(std::size_t scratchBytes) {
  static_assert(stack::bytes % 16 == 8);
  scratchBytes_ = scratchBytes;
  newLabel();
  for (const Xbyak::Reg64& kept : keptRegisters(*this)) push(kept);
  sub(rsp, stack::bytes);
  mov(r12, rdi);
  mov(r13, rsi);
  mov(rbx, rdx);
  mov(qword[rsp + stack::lastParameter], rcx);
  lea(r14, ptr[rip + constantsLabel_]);
}

std::size_t Generator::endFunction() {
  xor_(eax, eax);
  L(labels_.front());
  add(rsp, stack::bytes);
  const auto kept = keptRegisters(*this);
  for (std::size_t i = kept.size(); i-- > 0;) pop(kept[i]);
  ret();
  for (const auto& [label, write] : std::exchange(seldom_, {})) {
    L(*label);
    write();
  }
  padTo(*this, ymmBytes);
  labels_.clear();
  freeSlots_.clear();
  pointerCells_.clear();
  return scratchBytes_;
}

void Generator::finish() {
  padTo(*this, zmmBytes);
  L(constantsLabel_);
  for (const std::uint64_t bits : constants_) dq(bits);
  ready(PROTECT_RW);
}

std::size_t Generator::reserve(std::size_t bytes) {
  const std::size_t unit = std::max<std::size_t>(std::gcd(bytes, zmmBytes), 8);
  const std::size_t offset = (scratchBytes_ + unit - 1) / unit * unit;
  scratchBytes_ = offset + bytes;
  return offset;
}

std::size_t Generator::takeSlot(std::size_t bytes) {
  if (freeSlots_.empty()) return reserve(bytes);
  const std::size_t slot = freeSlots_.back();
  freeSlots_.pop_back();
  return slot;
}

Xbyak::Label& Generator::seldom(std::function<void()> write) {
  return *seldom_.emplace_back(&newLabel(), std::move(write)).first;
}

void Generator::returnFailure(std::uint32_t number) {
  mov(eax, number);
  jmp(labels_.front(), T_NEAR);
}

Xbyak::Address Generator::constant(std::uint64_t bits, int width) {
  const std::size_t copies = width / sizeof bits;
  const std::size_t start = (constants_.size() + copies - 1) / copies * copies;
  const auto [found, isNew] = constantPlaces_.try_emplace({bits, width}, start);
  if (isNew) constants_.resize(start + copies, bits);
  return ptr[r14 + found->second * sizeof bits];
}

Xbyak::Reg64 Generator::registerOf(const Pointer& pointer) {
  const std::size_t held = std::ranges::find(pointers_, pointer) - pointers_.begin();
  if (held != pointers_.size()) return pointerRegisters_[held];
  const std::size_t chosen = pinned_ + oldest_++ % (pointers_.size() - pinned_);
  pointers_[chosen] = pointer;
  mov(pointerRegisters_[chosen], pointer.base == Base::Pointer
                                     ? cell(pointerCells_[pointer.index])
                                     : qword[(pointer.base == Base::Output ? r13 : r12) + 8 * pointer.index]);
  return pointerRegisters_[chosen];
}

Xbyak::RegExp Generator::addressOf(const Place& place) {
  if (place.base == Base::Fixed) {
    mov(rcx, place.offset);
    return rcx;
  }
  const Xbyak::Reg64 base = place.base == Base::Scratch ? rbx : registerOf({place.base, place.index});
  if (isDisplacement(place.offset)) return base + place.offset;
  mov(rcx, place.offset);
  add(rcx, base);
  return rcx;
}

void Generator::pinPointers(const ScalarCode& code) {
  forgetPointers();
  for (const ScalarInstruction& instruction : code) {
    if (instruction.base == Base::Scratch || instruction.base == Base::Fixed) continue;
    if (oldest_ + 1 < pointers_.size()) registerOf({instruction.base, instruction.index});
  }
  pinned_ = std::exchange(oldest_, 0);
}

void Generator::forgetPointers() {
  pointers_ = {};
  pinned_ = oldest_ = 0;
}

void Generator::unpinPointers() {
  for (std::size_t i = 0; i < pinned_; ++i) {
    if (pointers_[i].base == Base::Pointer)
      mov(cell(pointerCells_[pointers_[i].index]), pointerRegisters_[i]);
  }
  forgetPointers();
}

Place Generator::newPointer(const Xbyak::Reg64& start) {
  mov(cell(pointerCells_.emplace_back(reserve(sizeof(void*)))), start);
  return {Base::Pointer, pointerCells_.size() - 1};
}

void Generator::advance(std::size_t pointer, std::int64_t bytes) {
  mov(rax, bytes);
  const std::size_t held = std::ranges::find(pointers_, Pointer{Base::Pointer, pointer}) - pointers_.begin();
  if (held < pinned_) return add(pointerRegisters_[held], rax);
  add(cell(pointerCells_[pointer]), rax);
}

void Generator::callKeepingPointers(std::uint64_t address, const std::function<void()>& prepare) {
  const auto saved = [&](std::size_t i) { return qword[rsp + stack::savedPointers + 8 * (i - 1)]; };
  for (std::size_t i = 1; i < pointerRegisters_.size(); ++i) mov(saved(i), pointerRegisters_[i]);
  prepare();
  mov(rax, address);
  call(rax);
  for (std::size_t i = 1; i < pointerRegisters_.size(); ++i) mov(pointerRegisters_[i], saved(i));
}

}  // namespace dodiff::detail::x86
