#include "native/recipes.hpp"

#include <algorithm>

namespace dodiff::detail {
namespace {

using Written = Formula::Operation;
using Native = ScalarInstruction::Operation;

Native nativeOf(Written operation) {
  static constexpr auto same =
      std::to_array<std::pair<Written, Native>>({{Written::Add, Native::Add},
                                                 {Written::Subtract, Native::Subtract},
                                                 {Written::Multiply, Native::Multiply},
                                                 {Written::Divide, Native::Divide},
                                                 {Written::Remainder, Native::Remainder},
                                                 {Written::MultiplyAdd, Native::MultiplyAdd},
                                                 {Written::Sqrt, Native::Sqrt},
                                                 {Written::Floor, Native::Floor},
                                                 {Written::Ceil, Native::Ceil},
                                                 {Written::Round, Native::Round},
                                                 {Written::Equal, Native::Equal},
                                                 {Written::NotEqual, Native::NotEqual},
                                                 {Written::Less, Native::Less},
                                                 {Written::LessEqual, Native::LessEqual},
                                                 {Written::And, Native::And},
                                                 {Written::Or, Native::Or},
                                                 {Written::Xor, Native::Xor},
                                                 {Written::ShiftLeft, Native::ShiftLeft},
                                                 {Written::ShiftRight, Native::ShiftRight}});
  return std::ranges::find(same, operation, &std::pair<Written, Native>::first)->second;
}

/// Whether the processor has it for a whole register. A call is made a lane at a time, so it must be rare.
bool hasVectorForm(const Formula::Instruction& instruction, DataType operandType, bool isLazy) {
  switch (instruction.operation) {
    case Written::Multiply:
      return instruction.type != DataType::Int64;
    case Written::Divide:
    case Written::Remainder:
      return types::floating.has(instruction.type);
    case Written::Convert:
      return instruction.type == DataType::Bool || operandType == DataType::Bool || sizeOf(operandType) == 4;
    case Written::Call:
      return isLazy;
    default:
      return true;
  }
}

/// One use of a formula.
class Application {
 public:
  Application(ScalarBuilder& builder, const Formula& formula, const Recipe::DivisionCheck& check,
              std::vector<ScalarId>& values)
      : builder_(builder), formula_(formula), check_(check), values_(values) {
    values.assign(formula.instructions.size(), noScalar);
  }

  ScalarId& operator[](std::size_t instruction) { return values_[instruction]; }

  ScalarId compute(const Formula::Instruction& instruction) {
    const auto [a, b, c] = operandsOf(instruction);
    const DataType type = instruction.type;
    switch (instruction.operation) {
      case Written::Constant:
        return builder_.constantAt(type, &instruction.bits);
      case Written::Reinterpret:
        return a;
      case Written::Negate:
        return types::floating.has(type)
                   ? builder_.compute(Native::Xor, type, a, builder_.number(type, -0.0))
                   : builder_.compute(Native::Subtract, type, builder_.number(type, 0), a);
      case Written::Convert:
        return builder_.convert(a, operandType(instruction), type);
      case Written::Call:
        return call(instruction, noScalar);
      case Written::Select: {
        const ScalarId ifTrue = b != noScalar ? b : call(operand(instruction, 1), a);
        const ScalarId ifFalse = c != noScalar ? c : call(operand(instruction, 2), builder_.negation(a));
        return builder_.select(type, a, ifTrue, ifFalse);
      }
      default:
        const Native operation = nativeOf(instruction.operation);
        if ((operation == Native::Divide || operation == Native::Remainder) && !types::floating.has(type))
          return divide(operation, type, a, b);
        return builder_.compute(operation, operandType(instruction), a, b, c);
    }
  }

 private:
  const Formula::Instruction& operand(const Formula::Instruction& instruction, std::size_t which) const {
    return formula_.instructions[instruction.operands[which]];
  }

  DataType operandType(const Formula::Instruction& instruction) const { return operand(instruction, 0).type; }

  ScalarInstruction::Operands operandsOf(const Formula::Instruction& instruction) const {
    ScalarInstruction::Operands operands = {noScalar, noScalar, noScalar};
    std::ranges::transform(instruction.operands, operands.begin(), [&](std::size_t i) { return values_[i]; });
    return operands;
  }

  ScalarId call(const Formula::Instruction& instruction, ScalarId condition) {
    const auto [a, b, unused] = operandsOf(instruction);
    return builder_.call(instruction.type, reinterpret_cast<std::uintptr_t>(instruction.callee.address),
                         {a, b, condition});
  }

  /// The processor would trap on 0, and on the lowest integer over -1.
  ScalarId divide(Native operation, DataType type, ScalarId a, ScalarId b) {
    const ScalarId zero = builder_.number(type, 0);
    if (check_)
      check_(builder_.compute(Native::NotEqual, type, b, zero), builder_.convert(a, type, DataType::Int64));
    const ScalarId negates = builder_.compute(Native::Equal, type, b, builder_.number(type, -1));
    const ScalarId traps =
        builder_.compute(Native::Or, DataType::Bool, negates, builder_.compute(Native::Equal, type, b, zero));
    const ScalarId result =
        builder_.compute(operation, type, a, builder_.select(type, traps, builder_.number(type, 1), b));
    if (operation == Native::Remainder) return result;
    return builder_.select(type, negates, builder_.compute(Native::Subtract, type, zero, a), result);
  }

  ScalarBuilder& builder_;
  const Formula& formula_;
  const Recipe::DivisionCheck& check_;
  std::vector<ScalarId>& values_;
};

}  // namespace

Recipe::Recipe(Formula formula, int cost)
    : formula_(std::move(formula)), isLazy_(formula_.instructions.size()) {
  const auto& instructions = formula_.instructions;
  std::vector<int> readers(instructions.size());
  for (const Formula::Instruction& instruction : instructions) {
    for (const std::size_t operand : instruction.operands) {
      isLazy_[operand] = ++readers[operand] == 1 && instruction.operation == Written::Select &&
                         instructions[operand].operation == Written::Call;
    }
  }

  bool fillsLanes = cost < libraryCallCost;
  for (std::size_t i = 0; i < instructions.size(); ++i) {
    const Formula::Instruction& instruction = instructions[i];
    isNative_ = isNative_ && nativeTypes.has(instruction.type);
    const std::size_t size = sizeOf(instruction.type);
    fillsLanes = fillsLanes && (size == 1 || laneBytes_ == 1 || size == laneBytes_);
    laneBytes_ = std::max(laneBytes_, size);
    if (instruction.operands.empty()) continue;
    fillsLanes =
        fillsLanes && hasVectorForm(instruction, instructions[instruction.operands[0]].type, isLazy_[i]);
    constexpr int aroundCall = 20;  // which save registers
    length_ += instruction.operation == Written::Call && !isLazy_[i] ? aroundCall : 1;
  }
  if (!isNative_ || !fillsLanes) laneBytes_ = 0;
}

ScalarId Recipe::apply(ScalarBuilder& builder, std::span<const ScalarId> inputs,
                       const DivisionCheck& check) const {
  Application values(builder, formula_, check, values_);
  for (std::size_t i = 0; i < formula_.instructions.size(); ++i) {
    if (!isLazy_[i]) values[i] = i < inputs.size() ? inputs[i] : values.compute(formula_.instructions[i]);
  }
  return values[formula_.result];
}

const Recipe& Recipes::operator[](const ElementCode& code) {
  const auto found = known_.find(code.formula);
  return (found != known_.end() ? found : known_.try_emplace(code.formula, code.formula(), code.cost).first)
      ->second;
}

const std::vector<Recipe>& Recipes::ofRows(const TileSpec::MapRows& rule, std::int64_t width) {
  std::vector<Recipe>& recipes = rows_[{rule.formulas, width}];
  if (!recipes.empty()) return recipes;
  for (Formula& formula : rule.formulas(width)) recipes.emplace_back(std::move(formula), rule.cost);
  return recipes;
}

}  // namespace dodiff::detail
