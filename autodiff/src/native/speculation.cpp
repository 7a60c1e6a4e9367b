#include "native/speculation.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>

namespace dodiff::detail {
namespace {

using enum ScalarInstruction::Operation;

class Speculator {
 public:
  explicit Speculator(const ScalarCode& code)
      : given_(code), facts_(code.size()), places_(code.size(), noScalar) {
    for (auto id = static_cast<ScalarId>(code.size()); id-- > 0;) {
      if (facts_[id].isLive || code[id].hasEffect()) noteNeeds(id);
    }
  }

  bool pays() const { return std::ranges::count(facts_, true, &Facts::dropsMask) >= 2; }

  ScalarCode rewrite() && {
    for (ScalarId id = 0; id < given_.size(); ++id) {
      if (!facts_[id].isLive) continue;
      const ScalarInstruction& instruction = given_[id];
      if (instruction.hasEffect() || (instruction.operation == Load && instruction.operands[0] != noScalar))
        restartOnNaN();
      Facts& own = facts_[id];
      own.mayBeFalseNaN = own.dropsMask || (passesNaN(instruction) &&
                                            std::ranges::any_of(instruction.operands, [&](ScalarId operand) {
                                              return operand != noScalar && facts_[operand].mayBeFalseNaN;
                                            }));
      places_[id] = plainFormOf(id);
      if (own.mayBeFalseNaN && own.mayHideNaN) doubtful_.push_back(id);
    }
    return std::move(code_);
  }

 private:
  struct Facts {
    bool isLive = false;
    bool needsSignOfZero = false;
    bool mayHideNaN = false;  // something reads it that does not pass a NaN on
    bool dropsMask = false;
    bool mayBeFalseNaN = false;
  };

  /// NaN if it is no constant.
  double numberOf(ScalarId id, DataType type) const {
    if (given_[id].operation != Constant) return std::numeric_limits<double>::quiet_NaN();
    const std::uint64_t bits = given_[id].bits;
    return type == DataType::Float32 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                                     : std::bit_cast<double>(bits);
  }

  bool isPlusZero(ScalarId id) const { return given_[id].operation == Constant && given_[id].bits == 0; }

  bool isZeroTest(ScalarId test, ScalarId value, DataType type) const {
    const ScalarInstruction& equal = given_[test];
    return equal.operation == Equal && equal.type == type && equal.operands[0] == value &&
           isPlusZero(equal.operands[1]);
  }

  bool isInfinityTest(ScalarId test, ScalarId value, DataType type) const {
    const bool isSingle = type == DataType::Float32;
    const ScalarInstruction& less = given_[test];
    if (less.operation != Less || less.type != type) return false;
    const ScalarInstruction& size = given_[less.operands[1]];
    return numberOf(less.operands[0], type) ==
               (isSingle ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max()) &&
           size.operation == And && size.operands[0] == value &&
           given_[size.operands[1]].operation == Constant &&
           given_[size.operands[1]].bits == (isSingle ? INT32_MAX : INT64_MAX);
  }

  /// Whether it gives 0 for a product or a quotient just where that is a zero, or a NaN made of one.
  bool isChainRule(const ScalarInstruction& masked, bool needsSignOfZero) const {
    if (masked.operation != AndNot || !types::floating.has(masked.type)) return false;
    const ScalarInstruction& mask = given_[masked.operands[0]];
    const ScalarInstruction& plain = given_[masked.operands[1]];
    const bool isQuotient = plain.operation == Divide && !needsSignOfZero;
    if (mask.operation != Or || plain.type != masked.type || (plain.operation != Multiply && !isQuotient))
      return false;
    const auto tests = [&](ScalarId first, ScalarId second) {
      return isZeroTest(first, plain.operands[0], plain.type) &&
             (isQuotient ? isInfinityTest(second, plain.operands[1], plain.type)
                         : isZeroTest(second, plain.operands[1], plain.type));
    };
    return tests(mask.operands[0], mask.operands[1]) || tests(mask.operands[1], mask.operands[0]);
  }

  bool passesNaN(const ScalarInstruction& instruction) const {
    if (!types::floating.has(instruction.type)) return false;
    if (instruction.operation == Xor)
      return numberOf(instruction.operands[1], instruction.type) == 0;  // a negation
    return instruction.operation >= Add && instruction.operation <= Sqrt;
  }

  /// Its readers have been noted.
  void noteNeeds(ScalarId id) {
    Facts& own = facts_[id];
    own.isLive = true;
    own.dropsMask = isChainRule(given_[id], own.needsSignOfZero);
    const ScalarInstruction& instruction = given_[own.dropsMask ? given_[id].operands[1] : id];
    const bool passes = passesNaN(instruction);
    const bool compares = instruction.operation >= Equal && instruction.operation <= Less &&
                          types::floating.has(instruction.type);
    for (std::size_t i = 0; i < instruction.operands.size() && instruction.operands[i] != noScalar; ++i) {
      const bool isDivisor = instruction.operation == Divide && i == 1;
      const bool showsSign = isDivisor || (passes ? own.needsSignOfZero && !own.dropsMask : !compares);
      note(instruction.operands[i], showsSign, !passes);
    }
    if (instruction.operation == Call && instruction.operands[2] != noScalar)
      note(instruction.operands[2], true, true);
  }

  void note(ScalarId operand, bool showsSign, bool hidesNaN) {
    Facts& facts = facts_[operand];
    facts.isLive = true;
    facts.needsSignOfZero = facts.needsSignOfZero || showsSign;
    facts.mayHideNaN = facts.mayHideNaN || hidesNaN;
  }

  ScalarId add(const ScalarInstruction& instruction) {
    code_.push_back(instruction);
    return code_.size() - 1;
  }

  ScalarId plainFormOf(ScalarId id) {
    const Facts& own = facts_[id];
    const ScalarInstruction& given = given_[own.dropsMask ? given_[id].operands[1] : id];
    ScalarInstruction instruction = given;
    for (ScalarId& operand : instruction.operands)
      operand = operand == noScalar ? noScalar : places_[operand];
    const auto [a, b, c] = instruction.operands;
    const DataType type = instruction.type;
    if (own.dropsMask && own.needsSignOfZero)
      return add({MultiplyAdd, type, {a, b, add({Constant, type, {noScalar, noScalar, noScalar}})}});
    if (!own.needsSignOfZero && given.operation == Add && isPlusZero(given.operands[1])) return a;
    if (!own.needsSignOfZero && given.operation == MultiplyAdd && isPlusZero(given.operands[2]))
      return add({Multiply, type, {a, b, noScalar}});
    return add(instruction);
  }

  void restartOnNaN() {
    ScalarId areNumbers = noScalar;
    for (const ScalarId id : std::exchange(doubtful_, {})) {
      const ScalarId isNumber = add({Equal, given_[id].type, {places_[id], places_[id], noScalar}});
      areNumbers =
          areNumbers == noScalar ? isNumber : add({And, DataType::Bool, {areNumbers, isNumber, noScalar}});
    }
    if (areNumbers != noScalar)
      add({Leave,
           DataType::Bool,
           {areNumbers, noScalar, noScalar},
           static_cast<std::uint64_t>(Exit::Restart)});
  }

  const ScalarCode& given_;
  std::vector<Facts> facts_;
  std::vector<ScalarId> places_;  // in the new code
  std::vector<ScalarId> doubtful_;
  ScalarCode code_;
};

}  // namespace

std::optional<ScalarCode> speculated(const ScalarCode& code) {
  Speculator speculator(code);
  return speculator.pays() ? std::optional(std::move(speculator).rewrite()) : std::nullopt;
}

}  // namespace dodiff::detail
