// Calls of functions such as libm's, from the middle of scalar or vector code.

#include "x86/instructions.hpp"

namespace dodiff::detail::x86 {
namespace {

/// Its arrays are the two arguments and the condition. The results take the place of the first.
template <class T, bool TakesTwo>
void callForLanes(void (*function)(), std::array<std::array<T, zmmBytes / sizeof(T)>, 3>* arrays,
                  std::size_t lanes) {
  auto& [a, b, condition] = *arrays;
  for (std::size_t i = 0; i < lanes; ++i) {
    if (condition[i] == 0) continue;  // all ones are a NaN
    a[i] = TakesTwo ? reinterpret_cast<T (*)(T, T)>(function)(a[i], b[i])
                    : reinterpret_cast<T (*)(T)>(function)(a[i]);
  }
}

template <class T>
std::uint64_t lanesCaller(bool takesTwo) {
  return reinterpret_cast<std::uintptr_t>(takesTwo ? &callForLanes<T, true> : &callForLanes<T, false>);
}

void writeKeepingRegisters(Generator& x, const Lanes& lanes, const ScalarInstruction& call,
                           const CallRegisters& registers) {
  const auto forEachKept = [&](const auto& move) {
    for (int reg = 0; reg < lanes.valueRegisters(); ++reg) {
      if ((registers.kept >> reg & 1U) != 0) move(reg, x.rsp + (stack::savedValues + reg * lanes.width));
    }
  };
  forEachKept([&](int reg, const Xbyak::RegExp& place) { save(x, lanes, reg, place); });
  const auto [a, b, condition] = registers.operands;
  if (lanes.isVector()) {
    for (int i = 0; i < 3; ++i) {
      if (registers.operands[i] >= 0)
        save(x, lanes, registers.operands[i], x.rsp + (stack::arguments + i * zmmBytes));
    }
    x.callKeepingPointers(lanes.bytes == 4 ? lanesCaller<float>(b >= 0) : lanesCaller<double>(b >= 0), [&] {
      x.vzeroupper();
      x.mov(x.rdi, call.bits);
      x.lea(x.rsi, x.ptr[x.rsp + stack::arguments]);
      x.mov(x.edx, lanes.count());
    });
    beginTail(x, lanes);  // the call need not keep its mask
    restore(x, lanes, x.rsp + stack::arguments, registers.result);
  } else {
    x.callKeepingPointers(call.bits, [&] {
      x.vmovaps(x.xmm15, Xbyak::Xmm(a));
      if (b >= 0) x.vmovaps(x.xmm1, Xbyak::Xmm(b));
      x.vmovaps(x.xmm0, x.xmm15);
    });
    x.vmovaps(Xbyak::Xmm(registers.result), x.xmm0);
  }
  forEachKept([&](int reg, const Xbyak::RegExp& place) { restore(x, lanes, place, reg); });
}

}  // namespace

void writeCall(Generator& x, const Lanes& lanes, const ScalarInstruction& call,
               const CallRegisters& registers) {
  const int condition = registers.operands[2];
  if (condition < 0) return writeKeepingRegisters(x, lanes, call, registers);
  if (lanes.isAvx512()) {
    x.vpmovd2m(x.k1, lanes.reg(condition));
    x.kortestw(x.k1, x.k1);
  } else {
    x.vmovmskps(x.eax, lanes.reg(condition));
    x.test(x.al, lanes.isVector() ? 0xFF : 1);
  }
  Xbyak::Label& back = x.newLabel();
  const auto write = [&x, &back, lanes, call, registers] {
    writeKeepingRegisters(x, lanes, call, registers);
    x.jmp(back, Generator::T_NEAR);
  };
  x.jnz(x.seldom(write), Generator::T_NEAR);
  const Xbyak::Xmm result(registers.result);
  x.vxorps(result, result, result);  // or its reader would wait for what was there before
  x.L(back);
}

}  // namespace dodiff::detail::x86
