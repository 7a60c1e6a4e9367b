// The scalar operations of formulas, as C. No value makes their behaviour undefined.
#pragma once

#include <span>
#include <string>

#include "c_source/c_file.hpp"
#include "linalg/formulas/formula.hpp"

namespace dodiff::detail {

/// A variable. Anything else might be evaluated more than once, but as a side of a Select.
struct COperand {
  std::string name;
  DataType type;
};

/// The expression for any instruction but an Input. Its own list of operands is not read.
std::string cExpressionOf(CFile& file, const Formula::Instruction& instruction,
                          std::span<const COperand> operands);

/// The statements that make that the constant `name`. Before a division of integers, one returns on a 0.
std::string cStatementsOf(CFile& file, const Formula::Instruction& instruction,
                          std::span<const COperand> operands, const std::string& name);

/// The same for a whole formula. A long one becomes a function.
std::string cStatementsOf(CFile& file, const Formula& formula, std::span<const COperand> inputs,
                          const std::string& name);

}  // namespace dodiff::detail
