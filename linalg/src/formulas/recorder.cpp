#include <algorithm>

#include "linalg/errors/fail.hpp"
#include "linalg/formulas/recorded.hpp"

namespace dodiff::detail {
namespace {

thread_local Recorder* currentRecorder = nullptr;

}  // namespace

Recorder::Recorder() { currentRecorder = this; }
Recorder::~Recorder() { currentRecorder = nullptr; }

std::size_t Recorder::placeOf(const Formula::Instruction& instruction) {
  auto& instructions = currentRecorder->instructions_;
  const std::size_t place = std::ranges::find(instructions, instruction) - instructions.begin();
  if (place == instructions.size()) instructions.push_back(instruction);
  return place;
}

std::size_t Recorder::input(DataType type) {
  return placeOf({Formula::Operation::Input, type, {}, currentRecorder->instructions_.size()});
}

std::size_t Recorder::constant(DataType type, std::uint64_t bits) {
  return placeOf({Formula::Operation::Constant, type, {}, bits});
}

std::size_t Recorder::add(Formula::Operation operation, DataType type,
                          std::initializer_list<std::size_t> operands, const Formula::Callee& callee) {
  return placeOf({operation, type, operands, 0, callee});
}

void Recorder::refuseConstant() { fail("a kernel has a constant that its type cannot hold"); }

Formula Recorder::formulaFor(std::size_t result) const {
  std::vector<bool> isNeeded(instructions_.size());
  isNeeded[result] = true;
  for (std::size_t i = result + 1; i-- > 0;) {
    if (!isNeeded[i]) continue;
    for (const std::size_t operand : instructions_[i].operands) isNeeded[operand] = true;
  }

  Formula formula;
  std::vector<std::size_t> places(instructions_.size());
  for (std::size_t i = 0; i < instructions_.size(); ++i) {
    if (!isNeeded[i] && instructions_[i].operation != Formula::Operation::Input) continue;
    places[i] = formula.instructions.size();
    for (std::size_t& operand : formula.instructions.emplace_back(instructions_[i]).operands)
      operand = places[operand];
  }
  formula.result = places[result];
  return formula;
}

}  // namespace dodiff::detail
