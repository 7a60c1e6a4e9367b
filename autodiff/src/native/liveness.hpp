// When each value of some scalar code is needed, which is what a register allocator must know.
#pragma once

#include "native/scalar_code.hpp"

namespace dodiff::detail {

struct Liveness {
  /// What a loop reads from a place in scratch memory, and what it leaves there for its next trip.
  struct Carry {
    ScalarId load, next;
  };

  struct Uses {
    ScalarId first = noScalar;  // noScalar stands for never
    ScalarId last = 0;
    ScalarInstruction::Operands next = {};  // for each operand, its first use after this one
    bool canBeRedone = false;               // a constant, or a load of what stays there until its last use
  };

  /// Finds up to `mostCarries`, whose next values then live to the end. With `inPlace`, any output may be
  /// an input.
  Liveness(const ScalarCode& code, std::size_t mostCarries, bool inPlace);

  std::vector<Carry> carries;
  std::vector<Uses> uses;  // by instruction
};

}  // namespace dodiff::detail
