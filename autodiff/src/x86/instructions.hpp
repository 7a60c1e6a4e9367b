#pragma once

#include "x86/registers.hpp"

namespace dodiff::detail::x86 {

/// Where a Leave goes, by its Exit.
using Exits = std::array<const Xbyak::Label*, 2>;

/// Writes the instructions for the code.
void writeInstructions(Generator& x, const ScalarCode& code, const Lanes& lanes, Registers& registers,
                       const Exits& exits);

/// Writes a Call, whose operands have been put in these registers.
struct CallRegisters {
  std::array<int, 3> operands;  // -1 for one that is absent
  int result;
  unsigned kept;  // one bit for each
};
void writeCall(Generator& x, const Lanes& lanes, const ScalarInstruction& call,
               const CallRegisters& registers);

}  // namespace dodiff::detail::x86
