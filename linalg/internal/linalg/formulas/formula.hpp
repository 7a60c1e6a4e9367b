// What an elementwise function does to one element, as a list of scalar instructions. That of relu, which is
// `select(x <= 0, 0, x)`, is:
//
//   0  Input      Float32
//   1  Constant   Float32  0
//   2  LessEqual  Bool     (0, 1)
//   3  Select     Float32  (2, 1, 0)
//
// A back end that follows a formula to the letter gets the bits of the precompiled loops, if it has the same
// C library, fuses no product with a sum, and keeps subnormal numbers. The exception is the sign and the
// payload of a NaN that comes out of arithmetic, which IEEE 754 leaves open. A formula has MultiplyAdd only
// in a build whose loops have that instruction.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "dodiff/linalg/data_type.hpp"

namespace dodiff::detail {

/// Any function, to be cast back to its own type for a call.
using FunctionAddress = void (*)();

struct Formula {
  /// The operands of an instruction have one type, but for Select's first. Integers wrap, and complex
  /// arithmetic is C's.
  enum class Operation : std::uint8_t {
    Input,
    Constant,  // never complex
    Add,
    Subtract,
    Multiply,
    Divide,       // of integers, toward zero. It throws if the divisor is 0.
    Remainder,    // of that division of integers
    MultiplyAdd,  // a * b + c, rounded once
    Negate,
    Sqrt,  // this and the next three are for real floats
    Floor,
    Ceil,
    Round,  // to even, from half-way
    Equal,
    NotEqual,
    Less,
    LessEqual,
    And,  // these three work on the bits of any real type
    Or,
    Xor,
    ShiftLeft,    // by less than the width
    ShiftRight,   // which shifts zeros in
    Select,       // the second if the first is true, else the third
    Convert,      // as `converted` in number.hpp does
    Reinterpret,  // the same bits, in another type of their size
    RealPart,
    ImaginaryPart,
    Complex,  // from its two parts
    Call,     // which has no effect but its result, so a back end may skip one that Select drops
  };

  /// A name is C's, less the c and the f that mark a type: "tan" stands for tan, tanf, ctan and ctanf. One
  /// that starts with "dodiff_" is this library's own, and so far has only its address.
  struct Callee {
    bool operator==(const Callee&) const = default;

    std::string_view name = {};
    FunctionAddress address = nullptr;  // on the host. It takes the operands' types by value.
  };

  struct Instruction {
    bool operator==(const Instruction&) const = default;

    Operation operation;
    DataType type;                           // of its result
    std::vector<std::size_t> operands = {};  // earlier instructions
    std::uint64_t bits = 0;                  // of a Constant, from the lowest; or which Input it is
    Callee callee = {};
  };

  /// The inputs come first, in order. The others are all distinct, and all lead to the result.
  std::vector<Instruction> instructions;
  std::size_t result = 0;
};

}  // namespace dodiff::detail
