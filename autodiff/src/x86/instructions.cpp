#include "x86/instructions.hpp"

#include <cstddef>

#include "native/assembler.hpp"

namespace dodiff::detail::x86 {
namespace {

using enum ScalarInstruction::Operation;
using G = Xbyak::CodeGenerator;
using Xbyak::Operand;
using Xbyak::Xmm;

class Selector {
 public:
  Selector(Generator& x, const Lanes& lanes, Registers& registers, const Exits& exits)
      : x_(x), lanes_(lanes), registers_(registers), exits_(exits) {}

  void write(const ScalarInstruction& instruction) {
    now_ = &instruction;
    isWide_ = sizeOf(instruction.type) == 8;
    switch (instruction.operation) {
      case Load:
        return writeLoad();
      case Store:
        return writeStore();
      case Require:
      case Leave:
        return writeExit();
      case And:
        return binary(&G::vandps, true, true);
      case AndNot:
        return binary(&G::vandnps, false, true);
      case Or:
        return binary(&G::vorps, true, true);
      case Xor:
        return binary(&G::vxorps, true, true);
      case Select:
        return writeSelect();
      case Convert:
        return writeConversion();
      case Call:
        return writeCallOfFunction();
      default:
        return types::floating.has(instruction.type) ? writeForFloats() : writeForIntegers();
    }
  }

 private:
  Xmm use(std::size_t operand) { return lanes_.reg(registers_.use(now_->operands[operand])); }
  Xmm define() { return lanes_.reg(registers_.define()); }

  /// Of an instruction's forms for one float, one double, and a register of each.
  template <class Mnemonic>
  Mnemonic formOf(Mnemonic ss, Mnemonic sd, Mnemonic ps, Mnemonic pd) const {
    return lanes_.isVector() ? (isWide_ ? pd : ps) : (isWide_ ? sd : ss);
  }

  /// Only the second operand can be in memory.
  template <class Mnemonic, class... Immediate>
  Xmm withOperands(Mnemonic mnemonic, bool swaps, bool readsAll, Immediate... immediate) {
    const Xmm first = use(swaps ? 1 : 0);
    const Registers::Source second = registers_.find(now_->operands[swaps ? 0 : 1], readsAll);
    const Xmm result = define();
    (x_.*mnemonic)(result, first, registers_.operandOf(second), immediate...);
    return result;
  }

  bool isBetterSwapped() const {
    return !registers_.isInRegister(now_->operands[0]) && registers_.isInRegister(now_->operands[1]);
  }

  template <class Mnemonic>
  void binary(Mnemonic mnemonic, bool commutes, bool readsAll = false) {
    withOperands(mnemonic, commutes && isBetterSwapped(), readsAll);
  }

  /// In scalar code a truth must do for operands of either size.
  void widen(const Xmm& truth) {
    if (!lanes_.isVector() && !isWide_) x_.vmovsldup(truth, truth);
  }

  /// AVX-512's comparisons give a bit for each lane, which is then spread over it.
  void compareByMask(void (G::*mnemonic)(const Xbyak::Opmask&, const Xmm&, const Operand&, std::uint8_t),
                     std::uint8_t predicate) {
    const Xmm first = use(0);
    const Registers::Source second = registers_.find(now_->operands[1], true);
    const Xmm result = define();
    (x_.*mnemonic)(x_.k1, first, registers_.operandOf(second), predicate);
    isWide_ ? x_.vpmovm2q(result, x_.k1) : x_.vpmovm2d(result, x_.k1);
  }

  void compareIntegers(bool isLess) {
    if (lanes_.isAvx512()) return compareByMask(isWide_ ? &G::vpcmpq : &G::vpcmpd, isLess ? 1 : 0);
    using Mnemonic = void (G::*)(const Xmm&, const Xmm&, const Operand&);
    const std::array<Mnemonic, 4> forms = {&G::vpcmpeqd, &G::vpcmpeqq, &G::vpcmpgtd, &G::vpcmpgtq};
    widen(withOperands(forms[(isLess ? 2 : 0) + (isWide_ ? 1 : 0)], isLess, true));
  }

  void compare(std::uint8_t predicate) {
    if (lanes_.isAvx512())
      return isWide_ ? compareByMask(&G::vcmppd, predicate) : compareByMask(&G::vcmpps, predicate);
    using Mnemonic = void (G::*)(const Xmm&, const Xmm&, const Operand&, std::uint8_t);
    widen(withOperands(formOf<Mnemonic>(&G::vcmpss, &G::vcmpsd, &G::vcmpps, &G::vcmppd), false, false,
                       predicate));
  }

  void writeForFloats() {
    // The numbers are the processor's own, for kinds of comparison and of rounding.
    switch (now_->operation) {
      case Add:
        return binary(formOf(&G::vaddss, &G::vaddsd, &G::vaddps, &G::vaddpd), true);
      case Subtract:
        return binary(formOf(&G::vsubss, &G::vsubsd, &G::vsubps, &G::vsubpd), false);
      case Multiply:
        return binary(formOf(&G::vmulss, &G::vmulsd, &G::vmulps, &G::vmulpd), true);
      case Divide:
        return binary(formOf(&G::vdivss, &G::vdivsd, &G::vdivps, &G::vdivpd), false);
      case Min:
        return binary(formOf(&G::vminss, &G::vminsd, &G::vminps, &G::vminpd), false);
      case Max:
        return binary(formOf(&G::vmaxss, &G::vmaxsd, &G::vmaxps, &G::vmaxpd), false);
      case MultiplyAdd:
        return writeMultiplyAdd();
      case Sqrt:
        return writeSqrt();
      case Equal:
        return compare(0);
      case Less:
        return compare(1);
      case LessEqual:
        return compare(2);
      case NotEqual:
        return compare(4);
      default:
        return writeRounding(now_->operation == Floor ? 9 : now_->operation == Ceil ? 10 : 12);
    }
  }

  void writeSqrt() {
    const Xmm value = use(0);
    const Xmm result = define();
    if (lanes_.isVector()) return isWide_ ? x_.vsqrtpd(result, value) : x_.vsqrtps(result, value);
    isWide_ ? x_.vsqrtsd(result, value, value) : x_.vsqrtss(result, value, value);
  }

  void writeRounding(std::uint8_t mode) {
    const Xmm value = use(0);
    const Xmm result = define();
    if (lanes_.isAvx512())
      return isWide_ ? x_.vrndscalepd(result, value, mode) : x_.vrndscaleps(result, value, mode);
    isWide_ ? x_.vroundpd(result, value, mode) : x_.vroundps(result, value, mode);
  }

  /// The instruction writes over one of its operands, which had best be one that ends here.
  void writeMultiplyAdd() {
    auto [a, b, c] = now_->operands;
    const auto ends = [&](ScalarId value) {
      return registers_.isInRegister(value) && registers_.isLastUse(value);
    };
    if (ends(b) || (!registers_.isInRegister(a) && registers_.isInRegister(b))) std::swap(a, b);
    if (ends(a) && !ends(c)) {
      if (registers_.isInRegister(c))
        return over(a, c, b, formOf(&G::vfmadd132ss, &G::vfmadd132sd, &G::vfmadd132ps, &G::vfmadd132pd));
      return over(a, b, c, formOf(&G::vfmadd213ss, &G::vfmadd213sd, &G::vfmadd213ps, &G::vfmadd213pd));
    }
    over(c, a, b, formOf(&G::vfmadd231ss, &G::vfmadd231sd, &G::vfmadd231ps, &G::vfmadd231pd));
  }

  template <class Mnemonic>
  void over(ScalarId first, ScalarId second, ScalarId third, Mnemonic mnemonic) {
    const Xmm middle = lanes_.reg(registers_.use(second));
    const Registers::Source last = registers_.find(third, false);
    const Xmm result = lanes_.reg(registers_.defineOver(first));
    (x_.*mnemonic)(result, middle, registers_.operandOf(last));
  }

  void writeForIntegers() {
    switch (now_->operation) {
      case Add:
        return binary(isWide_ ? &G::vpaddq : &G::vpaddd, true, true);
      case Subtract:
        return binary(isWide_ ? &G::vpsubq : &G::vpsubd, false, true);
      case ShiftLeft:
        return binary(isWide_ ? &G::vpsllvq : &G::vpsllvd, false, true);
      case ShiftRight:
        return binary(isWide_ ? &G::vpsrlvq : &G::vpsrlvd, false, true);
      case Equal:
      case Less:
        return compareIntegers(now_->operation == Less);
      default:
        return now_->operation == Multiply && !isWide_ ? binary(&G::vpmulld, true, true)
                                                       : writeInPlainRegisters();
    }
  }

  void toPlainRegister(const Xbyak::Reg64& to, const Xmm& from, bool isWide) {
    x_.vmovq(to, from);
    if (!isWide) x_.movsxd(to, to.cvt32());
  }

  /// A scalar Multiply, Divide or Remainder.
  void writeInPlainRegisters() {
    const Xmm a = use(0);
    const Xmm b = use(1);
    const Xmm result = define();
    toPlainRegister(x_.rax, a, isWide_);
    toPlainRegister(x_.rcx, b, isWide_);
    if (now_->operation == Multiply) {
      x_.imul(x_.rax, x_.rcx);
    } else {
      x_.cqo();
      x_.idiv(x_.rcx);
    }
    x_.vmovq(result, now_->operation == Remainder ? x_.rdx : x_.rax);
  }

  void writeConversion() {
    const auto from = static_cast<DataType>(now_->bits);
    const bool toFloat = types::floating.has(now_->type);
    const Xmm value = use(0);
    const Xmm result = define();
    if (lanes_.isVector()) return toFloat ? x_.vcvtdq2ps(result, value) : x_.vcvttps2dq(result, value);
    if (!types::floating.has(from)) {
      toPlainRegister(x_.rax, value, from == DataType::Int64);
      if (toFloat) return isWide_ ? x_.vcvtsi2sd(result, value, x_.rax) : x_.vcvtsi2ss(result, value, x_.rax);
    } else if (toFloat) {
      return isWide_ ? x_.vcvtss2sd(result, value, value) : x_.vcvtsd2ss(result, value, value);
    } else if (from == DataType::Float64) {
      isWide_ ? x_.vcvttsd2si(x_.rax, value) : x_.vcvttsd2si(x_.eax, value);
    } else {
      isWide_ ? x_.vcvttss2si(x_.rax, value) : x_.vcvttss2si(x_.eax, value);
    }
    x_.vmovq(result, x_.rax);
  }

  void writeSelect() {
    if (lanes_.isAvx512()) {
      constexpr std::uint8_t bitwiseChoice = 0xCA;  // its truth table
      const Xmm ifTrue = use(1);
      const Registers::Source ifFalse = registers_.find(now_->operands[2], true);
      const Xmm result = lanes_.reg(registers_.defineOver(now_->operands[0]));
      return x_.vpternlogd(result, ifTrue, registers_.operandOf(ifFalse), bitwiseChoice);
    }
    const Xmm condition = use(0);
    const Xmm ifFalse = use(2);
    const Registers::Source ifTrue = registers_.find(now_->operands[1], true);
    const Xmm result = define();
    x_.vblendvps(result, ifFalse, registers_.operandOf(ifTrue), condition);
  }

  void writeLoad() {
    const bool isIndexed = now_->operands[0] != noScalar;
    if (isIndexed) x_.vmovq(x_.rax, use(0));
    const int result = registers_.define();
    const Xbyak::RegExp address = addressOf(x_, lanes_, *now_);
    load(x_, lanes_, *now_, isIndexed ? address + x_.rax : address, result);
  }

  void writeStore() {
    const bool isIndexed = now_->operands[1] != noScalar;
    const int value = use(0).getIdx();
    if (isIndexed) x_.vmovq(x_.rax, use(1));
    const Xbyak::RegExp address = addressOf(x_, lanes_, *now_);
    store(x_, lanes_, *now_, value, isIndexed ? address + x_.rax : address);
  }

  void writeExit() {
    const Xmm condition = use(0);
    const Xbyak::Label* target = now_->operation == Leave ? exits_.at(now_->bits) : nullptr;
    if (now_->operation == Require) {
      target = &x_.seldom([&x = x_, reported = use(1), failure = now_->bits] {
        x.mov(x.rax, x.qword[x.rsp + stack::lastParameter]);
        x.vmovq(x.ptr[x.rax + offsetof(Mishap, reported)], reported);
        x.returnFailure(failure);
      });
    }
    x_.vmovmskps(x_.eax, condition);
    x_.test(x_.al, 1);
    x_.jz(*target, G::T_NEAR);
  }

  void writeCallOfFunction() {
    CallRegisters used{};
    for (std::size_t i = 0; i < used.operands.size(); ++i)
      used.operands[i] = now_->operands[i] == noScalar ? -1 : use(i).getIdx();
    used.result = registers_.define();
    used.kept = registers_.taken() & ~(1U << used.result);
    writeCall(x_, lanes_, *now_, used);
  }

  Generator& x_;
  Lanes lanes_;
  Registers& registers_;
  Exits exits_;
  const ScalarInstruction* now_ = nullptr;
  bool isWide_ = false;
};

}  // namespace

void writeInstructions(Generator& x, const ScalarCode& code, const Lanes& lanes, Registers& registers,
                       const Exits& exits) {
  Selector selector(x, lanes, registers, exits);
  for (ScalarId id = 0; id < code.size(); ++id) {
    if (!registers.begin(id)) continue;
    selector.write(code[id]);
    registers.end();
  }
}

}  // namespace dodiff::detail::x86
