#include "c_source/c_formulas.hpp"

#include <algorithm>

#include "c_source/c_text.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

using Operation = Formula::Operation;

/// Formulas use NaNs as masks, so each of their bits counts.
std::string constantText(const Formula::Instruction& constant) {
  const std::string literal = cLiteral(constant.type, &constant.bits);
  return literal.ends_with("NAN") ? fmt::format("@from_bits({:#x}u)", constant.bits) : literal;
}

std::string conversionText(DataType from, DataType to) {
  if (to == DataType::Bool) return "$a != 0";
  if (!types::floating.has(from) || types::floating.has(to)) return "($Result)$a";
  if (to == DataType::UInt8) return "$a >= 255 ? 255 : $a > 0 ? (uint8_t)$a : 0";
  return fmt::format(
      "$a >= ($T)INT{0}_MAX ? INT{0}_MAX : $a <= ($T)INT{0}_MIN ? INT{0}_MIN : $a != $a ? 0 : ($Result)$a",
      8 * sizeOf(to));
}

std::string callText(std::string_view callee, std::size_t arity) {
  const std::string_view arguments = std::string_view("$a, $b, $c").substr(0, 4 * arity - 2);
  return callee.starts_with("dodiff_") ? fmt::format("@{}({})", callee, arguments)
                                       : fmt::format("{}$f({})", callee, arguments);
}

std::string_view comparisonText(Operation operation, bool isWithItself) {
  // Compilers warn of an integer that is compared with itself.
  if (isWithItself)
    return operation == Operation::Equal || operation == Operation::LessEqual ? "((void)$a, true)"
                                                                              : "((void)$a, false)";
  if (operation == Operation::Equal) return "$a == $b";
  if (operation == Operation::NotEqual) return "$a != $b";
  return operation == Operation::Less ? "$a < $b" : "$a <= $b";
}

std::string_view floatText(Operation operation) {
  switch (operation) {
    using enum Formula::Operation;
    case Add:
      return "$a + $b";
    case Subtract:
      return "$a - $b";
    case Multiply:
      return "$a * $b";
    case Divide:
      return "$a / $b";
    case MultiplyAdd:
      return "fma$f($a, $b, $c)";
    case Negate:
      return "-$a";
    case Sqrt:
      return "sqrt$f($a)";
    case Floor:
      return "floor$f($a)";
    case Ceil:
      return "ceil$f($a)";
    case Round:
      return "nearbyint$f($a)";
    case And:
      return "@from_bits(@bits($a) & @bits($b))";
    case Or:
      return "@from_bits(@bits($a) | @bits($b))";
    case Xor:
      return "@from_bits(@bits($a) ^ @bits($b))";
    case Reinterpret:
      return "($Result)@bits($a)";
    default:
      fail("a formula has an operation that real floats do not");
  }
}

/// Arithmetic is unsigned, which wraps. The processor would trap on the least number over -1.
std::string_view integerText(Operation operation, bool isSigned) {
  switch (operation) {
    using enum Formula::Operation;
    case Add:
      return "($T)(($Total)$a + ($Total)$b)";
    case Subtract:
      return "($T)(($Total)$a - ($Total)$b)";
    case Multiply:
      return "($T)(($Total)$a * ($Total)$b)";
    case Divide:
      return isSigned ? "$b == -1 ? ($T)(0 - ($Total)$a) : ($T)($a / $b)" : "($T)($a / $b)";
    case Remainder:
      return isSigned ? "$b == -1 ? 0 : ($T)($a % $b)" : "($T)($a % $b)";
    case Negate:
      return "($T)(0 - ($Total)$a)";
    case And:
      return "($T)($a & $b)";
    case Or:
      return "($T)($a | $b)";
    case Xor:
      return "($T)($a ^ $b)";
    case ShiftLeft:
      return "($T)(($Total)$a << ($b & (8 * sizeof($T) - 1)))";
    case ShiftRight:
      return "($T)(($Bits)$a >> ($b & (8 * sizeof($T) - 1)))";
    case Reinterpret:
      return "($Result)$a";
    default:
      fail("a formula has an operation that integers do not");
  }
}

/// With $a, $b and $c for the operands. $T is their type, or else the result's.
CCode operationCode(const Formula::Instruction& instruction, std::span<const COperand> operands) {
  using enum Formula::Operation;
  const Operation operation = instruction.operation;
  if (operation == Constant) return {instruction.type, constantText(instruction)};
  if (operation == Reinterpret && types::floating.has(instruction.type))
    return {instruction.type, "@from_bits(($Bits)$a)"};
  const DataType type = operands.back().type;
  const bool isFloat = types::floating.has(type);
  if (operation == Select) return {type, "$a ? $b : $c"};
  if (operation == Convert) return {type, conversionText(type, instruction.type)};
  if (operation == Call) return {type, callText(instruction.callee.name, operands.size())};
  if (operation == Equal || operation == NotEqual || operation == Less || operation == LessEqual)
    return {type, std::string(comparisonText(operation, !isFloat && operands[0].name == operands[1].name))};
  return {type,
          std::string(isFloat ? floatText(operation) : integerText(operation, type != DataType::UInt8))};
}

bool dividesIntegers(const Formula::Instruction& instruction) {
  return types::integer.has(instruction.type) &&
         (instruction.operation == Operation::Divide || instruction.operation == Operation::Remainder);
}

/// Whether an instruction is a call that only one side of one Select reads. It is then made on that side
/// alone, which a compiler would not do for a function that may set errno.
bool isLazyCall(const Formula& formula, std::size_t index) {
  if (formula.instructions[index].operation != Operation::Call) return false;
  std::ptrdiff_t reads = 0;
  bool isChosen = false;
  for (const Formula::Instruction& reader : formula.instructions) {
    const std::ptrdiff_t own = std::ranges::count(reader.operands, index);
    reads += own;
    isChosen = isChosen || (own != 0 && reader.operation == Operation::Select);
  }
  return reads == 1 && isChosen;
}

/// The result is `name`, and the other values are that with a number.
std::string inlineStatementsOf(CFile& file, const Formula& formula, std::span<const COperand> inputs,
                               const std::string& name) {
  std::string text;
  std::vector<COperand> values;
  std::vector<bool> isRead(formula.instructions.size());
  for (const Formula::Instruction& instruction : formula.instructions) {
    std::vector<COperand> operands;
    for (const std::size_t operand : instruction.operands) {
      operands.push_back(values[operand]);
      isRead[operand] = true;
    }
    if (instruction.operation == Operation::Input) {
      values.push_back(inputs[instruction.bits]);
    } else if (isLazyCall(formula, values.size())) {
      values.push_back({cExpressionOf(file, instruction, operands), instruction.type});
    } else {
      const std::string own =
          values.size() == formula.result ? name : fmt::format("{}_{}", name, values.size());
      text += cStatementsOf(file, instruction, operands, own);
      values.push_back({own, instruction.type});
    }
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (i == formula.result) {
      text += fmt::format("const {} {} = {};\n", cTypeOf(inputs[i].type), name, inputs[i].name);
    } else if (!isRead[i]) {
      text += fmt::format("(void){};\n", inputs[i].name);
    }
  }
  return text;
}

}  // namespace

std::string cExpressionOf(CFile& file, const Formula::Instruction& instruction,
                          std::span<const COperand> operands) {
  CCode code = operationCode(instruction, operands);
  code.words.push_back({"Result", std::string(cTypeOf(instruction.type))});
  for (std::size_t i = 0; i < operands.size(); ++i)
    code.words.push_back({std::string_view("abc").substr(i, 1), operands[i].name});
  return file.expanded(code.text, code);
}

std::string cStatementsOf(CFile& file, const Formula::Instruction& instruction,
                          std::span<const COperand> operands, const std::string& name) {
  std::string text;
  if (dividesIntegers(instruction))
    text = file.expanded(fmt::format("if ({} == 0) return $DIVISION_BY_ZERO;\n", operands[1].name),
                         {instruction.type, {}});
  return text + fmt::format("const {} {} = {};\n", cTypeOf(instruction.type), name,
                            cExpressionOf(file, instruction, operands));
}

std::string cStatementsOf(CFile& file, const Formula& formula, std::span<const COperand> inputs,
                          const std::string& name) {
  constexpr std::size_t longestInline = 6;
  if (formula.instructions.size() <= longestInline ||
      std::ranges::any_of(formula.instructions, dividesIntegers))
    return inlineStatementsOf(file, formula, inputs, name);

  std::vector<COperand> parameters;
  std::string declared;
  std::string given;
  for (const auto& [input, type] : inputs) {
    const char* comma = parameters.empty() ? "" : ", ";
    parameters.push_back({fmt::format("x{}", parameters.size()), type});
    declared += fmt::format("{}{} {}", comma, cTypeOf(type), parameters.back().name);
    given += comma + input;
  }
  const std::string_view result = cTypeOf(formula.instructions[formula.result].type);
  const std::string rest =
      fmt::format("({}) {{\n{}return y;\n}}", declared, inlineStatementsOf(file, formula, parameters, "y"));
  const std::string function =
      file.define("formula", fmt::format("static inline {} ", result), indented(rest));
  return fmt::format("const {} {} = {}({});\n", result, name, function, given);
}

}  // namespace dodiff::detail
