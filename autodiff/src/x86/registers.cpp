#include "x86/registers.hpp"

#include <algorithm>
#include <utility>

namespace dodiff::detail::x86 {

using enum ScalarInstruction::Operation;

Registers::Registers(Generator& x, const ScalarCode& code, const Liveness& liveness, const Lanes& lanes)
    : x_(x), code_(code), liveness_(liveness), lanes_(lanes), homes_(code.size()) {
  holders_.fill(noScalar);
  for (std::size_t id = 0; id < code.size(); ++id) homes_[id].nextUse = liveness.uses[id].first;
}

void Registers::loadCarries() {
  for (int i = 0; i < std::ssize(liveness_.carries); ++i) {
    const ScalarId value = liveness_.carries[i].load;
    if (homes_[value].nextUse == noScalar) continue;
    load(x_, lanes_, code_[value], addressOf(x_, lanes_, code_[value]), assign(value, i));
  }
}

/// A carry is in memory too, so where the moves form a cycle it is loaded from there.
void Registers::passOnCarries() {
  std::vector<int> waiting;
  for (int i = 0; i < std::ssize(liveness_.carries); ++i) {
    const auto [value, next] = liveness_.carries[i];
    if (liveness_.uses[value].first != noScalar && homes_[next].reg != i) waiting.push_back(i);
  }
  const auto sourceOf = [&](int carry) { return homes_[liveness_.carries[carry].next].reg; };
  unsigned overwritten = 0;
  while (!waiting.empty()) {
    auto chosen =
        std::ranges::find_if(waiting, [&](int i) { return std::ranges::count(waiting, i, sourceOf) == 0; });
    if (chosen == waiting.end()) chosen = waiting.begin();
    const int source = sourceOf(*chosen);
    const ScalarInstruction& access = code_[liveness_.carries[*chosen].load];
    if (source >= 0 && (overwritten >> source & 1U) == 0) {
      x_.vmovaps(lanes_.reg(*chosen), lanes_.reg(source));
    } else {
      load(x_, lanes_, access, addressOf(x_, lanes_, access), *chosen);
    }
    overwritten |= 1U << *chosen;
    waiting.erase(chosen);
  }
}

bool Registers::begin(ScalarId instruction) {
  now_ = instruction;
  locked_ = 0;
  if (code_[now_].hasEffect()) return true;
  // A carry has been loaded already.
  const Home& home = homes_[now_];
  return home.nextUse != noScalar && !liveness_.uses[now_].canBeRedone && home.reg < 0 &&
         home.slot == SIZE_MAX;
}

void Registers::end() {
  for (std::size_t i = 0; i < code_[now_].operands.size(); ++i) {
    const ScalarId operand = code_[now_].operands[i];
    if (operand == noScalar) continue;
    Home& home = homes_[operand];
    home.nextUse = liveness_.uses[now_].next[i];
    if (home.nextUse != noScalar) continue;
    release(operand);
    if (home.slot != SIZE_MAX) x_.giveBack(std::exchange(home.slot, SIZE_MAX));
  }
}

int Registers::assign(ScalarId value, int reg) {
  holders_[reg] = value;
  return homes_[value].reg = reg;
}

void Registers::release(ScalarId value) {
  if (isInRegister(value)) holders_[std::exchange(homes_[value].reg, -1)] = noScalar;
}

int Registers::freeRegister() {
  int chosen = -1;
  for (int reg = 0; reg < lanes_.valueRegisters(); ++reg) {
    if (holders_[reg] == noScalar) return reg;
    const bool isBetter = chosen < 0 || homes_[holders_[reg]].nextUse > homes_[holders_[chosen]].nextUse;
    if (isBetter && (locked_ >> reg & 1U) == 0) chosen = reg;
  }
  const ScalarId value = holders_[chosen];
  if (!liveness_.uses[value].canBeRedone && homes_[value].slot == SIZE_MAX) {
    homes_[value].slot = x_.takeSlot(lanes_.isVector() ? lanes_.width : 8);
    save(x_, lanes_, chosen, x_.addressOf(Place::inScratch(homes_[value].slot)));
  }
  release(value);
  return chosen;
}

void Registers::fetch(ScalarId value, int reg) {
  const ScalarInstruction& instruction = code_[value];
  if (isInRegister(value)) return x_.vmovaps(lanes_.reg(reg), lanes_.reg(homes_[value].reg));
  if (instruction.operation == Constant)
    return x_.vmovups(lanes_.reg(reg), constantOf(x_, lanes_, instruction));
  if (liveness_.uses[value].canBeRedone)
    return load(x_, lanes_, instruction, addressOf(x_, lanes_, instruction), reg);
  restore(x_, lanes_, x_.addressOf(Place::inScratch(homes_[value].slot)), reg);
}

int Registers::use(ScalarId value) {
  if (!isInRegister(value)) {
    const int reg = freeRegister();
    fetch(value, reg);
    assign(value, reg);
  }
  locked_ |= 1U << homes_[value].reg;
  return homes_[value].reg;
}

Registers::Source Registers::find(ScalarId value, bool readsAll) {
  const ScalarInstruction& instruction = code_[value];
  const bool isReadable = instruction.operation == Constant ||
                          ((lanes_.isVector() || !readsAll) &&
                           (!liveness_.uses[value].canBeRedone || isPlainLoad(lanes_, instruction)));
  return {value, isReadable && !isInRegister(value) ? -1 : use(value)};
}

const Xbyak::Operand& Registers::operandOf(const Source& source) {
  if (source.reg >= 0) return inRegister_ = lanes_.reg(source.reg);
  const ScalarInstruction& instruction = code_[source.value];
  if (instruction.operation == Constant) return inMemory_.emplace(constantOf(x_, lanes_, instruction));
  return inMemory_.emplace(x_.ptr[liveness_.uses[source.value].canBeRedone
                                      ? addressOf(x_, lanes_, instruction)
                                      : x_.addressOf(Place::inScratch(homes_[source.value].slot))]);
}

int Registers::define() {
  for (const ScalarId operand : code_[now_].operands) {
    if (operand != noScalar && isLastUse(operand)) release(operand);
  }
  return assign(now_, freeRegister());
}

int Registers::defineOver(ScalarId value) {
  if (isInRegister(value) && isLastUse(value)) {
    const int reg = homes_[value].reg;
    release(value);
    return assign(now_, reg);
  }
  if (isInRegister(value)) use(value);
  const int reg = freeRegister();
  fetch(value, reg);
  return assign(now_, reg);
}

unsigned Registers::taken() const {
  unsigned bits = 0;
  for (int reg = 0; reg < lanes_.valueRegisters(); ++reg) bits |= holders_[reg] != noScalar ? 1U << reg : 0;
  return bits;
}

}  // namespace dodiff::detail::x86
