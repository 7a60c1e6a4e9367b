// Register allocation for straight code, by Belady's rule: when all are taken, the value that is needed last
// gives up its own. Constants and most loads take none until an instruction cannot do without.
#pragma once

#include <optional>

#include "native/liveness.hpp"
#include "x86/memory_moves.hpp"

namespace dodiff::detail::x86 {

/// For each instruction in turn, call `begin`, then `use` or `find` for its operands, then `define`, then
/// `operandOf` while writing it, and then `end`.
class Registers {
 public:
  /// A register, or -1 for a value that is read from memory.
  struct Source {
    ScalarId value;
    int reg;
  };

  Registers(Generator& x, const ScalarCode& code, const Liveness& liveness, const Lanes& lanes);

  /// Carry i is in register i at the start of each trip.
  void loadCarries();
  void passOnCarries();

  /// Returns false if there is nothing to write for it now.
  bool begin(ScalarId instruction);
  void end();

  int use(ScalarId value);

  /// `readsAll` says that the instruction reads a whole register's worth, even in scalar code.
  Source find(ScalarId value, bool readsAll);
  const Xbyak::Operand& operandOf(const Source& source);

  bool isInRegister(ScalarId value) const { return homes_[value].reg >= 0; }
  bool isLastUse(ScalarId value) const { return liveness_.uses[value].last == now_; }

  /// The result's register, which may be that of an operand.
  int define();

  /// The same, but it holds this operand at first. Other operands keep their registers.
  int defineOver(ScalarId value);

  /// One bit for each register that holds a value.
  unsigned taken() const;

 private:
  struct Home {
    int reg = -1;
    ScalarId nextUse = noScalar;
    std::size_t slot = SIZE_MAX;  // in scratch memory, once it has left a register
  };

  int freeRegister();
  int assign(ScalarId value, int reg);
  void release(ScalarId value);
  void fetch(ScalarId value, int reg);

  Generator& x_;
  const ScalarCode& code_;
  const Liveness& liveness_;
  Lanes lanes_;
  std::vector<Home> homes_;  // by value
  std::array<ScalarId, mostValueRegisters> holders_;
  ScalarId now_ = 0;
  unsigned locked_ = 0;
  Xbyak::Xmm inRegister_;
  std::optional<Xbyak::Address> inMemory_;
};

}  // namespace dodiff::detail::x86
