// Straight code on single numbers, as a processor would run it. `y[0] = relu(x[1] * 2)` is:
//
//   0  Load       Float32  input 0, byte 4
//   1  Constant   Float32  2
//   2  Multiply   Float32  (0, 1)
//   3  Constant   Float32  0
//   4  LessEqual  Float32  (2, 3)
//   5  AndNot     Float32  (4, 2)
//   6  Store      Float32  (5)      output 0, byte 0
//
// A value is only bits, and each instruction says in what type it reads them. True is all ones.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <vector>

#include "linalg/array/type_set.hpp"

namespace dodiff::detail {

/// The types that native code computes in.
inline constexpr TypeSet nativeTypes = types::floating | types::index | types::boolean;

/// An address, as a native function finds it.
struct Place {
  enum class Base : std::uint8_t {
    Scratch,   // the start of its scratch memory
    Fixed,     // 0, so the offset is the address
    Input,     // its input of that index
    Repeated,  // the same in a vector loop, for an input of one element that stands for all
    Output,
    Pointer,  // the one with that number, which the function sets and moves itself
  };

  static Place inScratch(std::size_t offset) { return {Base::Scratch, 0, static_cast<std::int64_t>(offset)}; }

  Place operator+(std::int64_t bytes) const { return {base, index, offset + bytes}; }
  bool operator==(const Place&) const = default;

  Base base = Base::Scratch;
  std::uint64_t index = 0;
  std::int64_t offset = 0;
};

/// The place of an instruction, which stands for its value.
using ScalarId = std::uint32_t;
inline constexpr ScalarId noScalar = UINT32_MAX;

enum class Exit : std::uint8_t {
  Out,      // of a loop, or to the other side of a branch
  Restart,  // to other code for the same trip of a loop
};

struct ScalarInstruction {
  /// Those with no comment are as in a Formula.
  enum class Operation : std::uint8_t {
    Constant,
    Load,     // an operand, if it has one, adds so many bytes to the place
    Store,    // its first operand; a second is as a Load's
    Require,  // unless the first operand is true, returns the number `bits`, and reports the second
    Leave,    // unless its operand is true, jumps out of the code, by the Exit `bits`
    Add,
    Subtract,
    Multiply,
    Divide,  // this and the next never get an integer divisor of 0 or -1
    Remainder,
    MultiplyAdd,
    Sqrt,
    Floor,
    Ceil,
    Round,
    Equal,
    NotEqual,  // this and the next are for floats
    LessEqual,
    Less,
    And,
    AndNot,  // the second, but for the bits of the first
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Select,
    Min,      // a < b ? a : b
    Max,      // a > b ? a : b
    Convert,  // from the type `bits`. A float that no integer of the type holds gives the lowest one.
    Call,     // of the address `bits`, on one operand or two, and only if the third is absent or true
  };
  using Operands = std::array<ScalarId, 3>;

  ScalarInstruction(Operation what, DataType in, const Operands& on, std::uint64_t number = 0)
      : operation(what), type(in), operands(on), bits(number) {}

  static ScalarInstruction access(Operation operation, DataType type, const Place& place, ScalarId operand,
                                  ScalarId second = noScalar) {
    ScalarInstruction instruction(operation, type, {operand, second, noScalar}, place.offset);
    instruction.base = place.base;
    instruction.index = place.index;
    return instruction;
  }

  Place place() const { return {base, index, static_cast<std::int64_t>(bits)}; }
  bool hasEffect() const { return operation >= Operation::Store && operation <= Operation::Leave; }

  friend auto operator<=>(const ScalarInstruction&, const ScalarInstruction&) = default;

  Operation operation;
  Place::Base base = Place::Base::Scratch;
  DataType type;  // of its result; or of the operands, for a comparison or a store
  Operands operands;
  std::uint32_t index = 0;
  std::uint64_t bits;
};

/// Each instruction comes after its operands. One that leads to no effect is not run.
using ScalarCode = std::vector<ScalarInstruction>;

}  // namespace dodiff::detail
