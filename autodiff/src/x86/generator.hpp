// The buffer of x86-64 code, and the conventions of the functions in it:
//
//   rbx  scratch memory     r14  the constants                rax, rcx, rdx  anything, for a moment
//   r12  the inputs' table  r15  a loop's position or count   the others     pointers that were loaded
//   r13  the outputs' table  k1   a comparison, for a moment   k2             the lanes of a loop's tail
//
// All numbers, integers too, are in vector registers. The last of those is free for a moment's use.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>

#include <xbyak/xbyak.h>

#include "native/scalar_code.hpp"

namespace dodiff::detail::x86 {

/// The sizes of registers, in bytes.
inline constexpr int xmmBytes = 16, ymmBytes = 32, zmmBytes = 64;
inline constexpr int mostValueRegisters = 31;

/// A function's stack, by offset.
namespace stack {
inline constexpr int savedValues = 0;
inline constexpr int arguments = savedValues + mostValueRegisters * zmmBytes;  // three, of a call
inline constexpr int savedPointers = arguments + 3 * zmmBytes;
inline constexpr int lastParameter = savedPointers + 6 * 8;  // of the function
inline constexpr int limit = lastParameter + 8;              // of a vector loop
inline constexpr int bytes = limit + 16;                     // which leaves the stack aligned for a call
}  // namespace stack

/// Xbyak's own allocator would make its buffer executable.
struct HeapAllocator : Xbyak::Allocator {
  std::uint8_t* alloc(std::size_t size) override { return static_cast<std::uint8_t*>(::operator new(size)); }
  void free(std::uint8_t* memory) override { ::operator delete(memory); }
  bool useProtect() const override { return false; }
};

/// Its code can be copied anywhere.
class Generator : private HeapAllocator, public Xbyak::CodeGenerator {
 public:
  Generator() : CodeGenerator(Xbyak::DEFAULT_MAX_CODE_SIZE, Xbyak::AutoGrow, this) {
    nop(ymmBytes);  // clang's UndefinedBehaviorSanitizer reads the bytes before a function that it calls
  }

  void beginFunction(std::size_t scratchBytes);

  /// Returns the bytes of scratch memory that it needs.
  std::size_t endFunction();

  /// Adds the constants, after the last function.
  void finish();

  std::size_t reserve(std::size_t bytes);

  /// For a value that leaves its register. All of a function's are of one size.
  std::size_t takeSlot(std::size_t bytes);
  void giveBack(std::size_t slot) { freeSlots_.push_back(slot); }

  Xbyak::Label& newLabel() { return labels_.emplace_back(); }

  /// Returns the label of code that is written at the function's end, out of the way of the usual path.
  Xbyak::Label& seldom(std::function<void()> write);
  void returnFailure(std::uint32_t number);

  /// These 8 bytes, over and over, for a register of that width.
  Xbyak::Address constant(std::uint64_t bits, int width);

  /// This may write instructions, which use rcx. The result holds until the next call.
  Xbyak::RegExp addressOf(const Place& place);
  Xbyak::Address cell(std::size_t offset) { return qword[addressOf(Place::inScratch(offset))]; }

  /// Loads the code's first few pointers now, and keeps them until forgetPointers.
  void pinPointers(const ScalarCode& code);
  void forgetPointers();

  /// The same, but it first saves those that `advance` may have moved.
  void unpinPointers();

  Place newPointer(const Xbyak::Reg64& start);

  /// Moves such a pointer, in its register alone if it is pinned.
  void advance(std::size_t pointer, std::int64_t bytes);

  /// Keeps the pointers' registers. Its arguments are set by `prepare`.
  void callKeepingPointers(std::uint64_t address, const std::function<void()>& prepare);

 private:
  struct Pointer {
    bool operator==(const Pointer&) const = default;

    Place::Base base = Place::Base::Scratch;  // which stands for none
    std::uint64_t index = 0;
  };

  Xbyak::Reg64 registerOf(const Pointer& pointer);

  /// A call keeps the first.
  std::array<Xbyak::Reg64, 7> pointerRegisters_ = {rbp, rsi, rdi, r8, r9, r10, r11};
  std::array<Pointer, 7> pointers_;
  std::size_t pinned_ = 0, oldest_ = 0;

  std::size_t scratchBytes_ = 0;
  std::vector<std::size_t> freeSlots_;
  std::vector<std::size_t> pointerCells_;
  std::deque<Xbyak::Label> labels_;  // of the function, the first for its exit
  std::vector<std::pair<Xbyak::Label*, std::function<void()>>> seldom_;

  Xbyak::Label constantsLabel_;
  std::vector<std::uint64_t> constants_;
  std::map<std::pair<std::uint64_t, int>, std::size_t> constantPlaces_;  // by bits and width
};

}  // namespace dodiff::detail::x86
