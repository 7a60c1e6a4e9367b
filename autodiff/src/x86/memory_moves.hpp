// Moving values between registers and arrays.
#pragma once

#include "x86/generator.hpp"

namespace dodiff::detail::x86 {

/// What part of each register some code uses.
struct Lanes {
  bool isVector() const { return bytes != 0; }
  int count() const { return width / bytes; }

  /// AVX-512 has twice the registers, and compares into registers of its own.
  bool isAvx512() const { return width == zmmBytes; }
  int valueRegisters() const { return isAvx512() ? mostValueRegisters : 15; }

  Xbyak::Xmm reg(int index) const {
    return {isAvx512() ? Xbyak::Operand::ZMM : isVector() ? Xbyak::Operand::YMM : Xbyak::Operand::XMM, index};
  }
  Xbyak::Xmm spare() const { return reg(valueRegisters()); }

  int bytes = 0;         // of a lane; 0 for scalar code, where a truth fills the lowest 8 bytes
  int width = xmmBytes;  // of a register
  int tail = 0;          // how many lanes lie inside the arrays, if not all
};

/// Where a Load or a Store is, at a vector loop's present position. It is as Generator::addressOf.
Xbyak::RegExp addressOf(Generator& x, const Lanes& lanes, const ScalarInstruction& access);

/// Whether another instruction may take what this loads straight from memory.
bool isPlainLoad(const Lanes& lanes, const ScalarInstruction& load);

Xbyak::Address constantOf(Generator& x, const Lanes& lanes, const ScalarInstruction& constant);

/// Comes before the code for a tail.
void beginTail(Generator& x, const Lanes& lanes);

/// These two use the spare register.
void load(Generator& x, const Lanes& lanes, const ScalarInstruction& access, const Xbyak::RegExp& from,
          int to);
void store(Generator& x, const Lanes& lanes, const ScalarInstruction& access, int from,
           const Xbyak::RegExp& to);

/// For all that a register holds.
void save(Generator& x, const Lanes& lanes, int from, const Xbyak::RegExp& to);
void restore(Generator& x, const Lanes& lanes, const Xbyak::RegExp& from, int to);

}  // namespace dodiff::detail::x86
