// Moving values between registers and arrays.
#pragma once

#include "x86/generator.hpp"

namespace dodiff::detail::x86 {

/// What part of each register some code uses.
struct Lanes {
  bool isVector() const { return bytes != 0; }
  int count() const { return vectorBytes / bytes; }
  Xbyak::Xmm reg(int index) const { return {isVector() ? Xbyak::Operand::YMM : Xbyak::Operand::XMM, index}; }

  int bytes = 0;  // of a lane; 0 for scalar code, where a truth fills the lowest 8 bytes
  int tail = 0;   // how many lanes lie inside the arrays, if not all
};

/// Where a Load or a Store is, at a vector loop's present position. It is as Generator::addressOf.
Xbyak::RegExp addressOf(Generator& x, const Lanes& lanes, const ScalarInstruction& access);

/// Whether another instruction may take what this loads straight from memory.
bool isPlainLoad(const Lanes& lanes, const ScalarInstruction& load);

Xbyak::Address constantOf(Generator& x, const ScalarInstruction& constant);

/// These two use the free register.
void load(Generator& x, const Lanes& lanes, const ScalarInstruction& access, const Xbyak::RegExp& from,
          int to);
void store(Generator& x, const Lanes& lanes, const ScalarInstruction& access, int from);

/// For all that a register holds.
void save(Generator& x, const Lanes& lanes, int from, const Xbyak::RegExp& to);
void restore(Generator& x, const Lanes& lanes, const Xbyak::RegExp& from, int to);

}  // namespace dodiff::detail::x86
