#include "autodiff/checks.hpp"

#include "autodiff/graph.hpp"

namespace dodiff::detail {

Input::Input(const DifferentialFunction& op, std::span<const TensorType> inputs, int index,
             std::string_view role)
    : variable_(op.arg(index)), role_(role) {
  if (index >= std::ssize(inputs)) fail("{} has no type among the {} given", *this, inputs.size());
  dataType = inputs[index].dataType;
  shape = inputs[index].shape;
}

Input::Input(const SDVariable& handle, std::string_view role)
    : dataType(handle.dataType()), shape(handle.shape()), variable_(handle), role_(role) {}

std::string toText(const Input& input) {
  return fmt::format("{}{}\"{}\"", input.role_, input.role_.empty() ? "" : " ", input.variable_.name());
}

void Input::requireType(TypeSet accepted) const {
  if (accepted.has(dataType)) return;
  // A cast would silently drop the imaginary part.
  const bool hasParts = types::complex.has(dataType);
  fail("{} is {}, but must be {}; use {}", *this, dataType, toText(accepted),
       hasParts ? "real, imag or abs" : "cast");
}

void Input::requireSameTypeAs(const Input& other) const {
  graphOf(other.variable_).member(variable_);
  if (dataType != other.dataType) {
    fail("{} is {}, but {} is {}; cast one to the other's type", *this, dataType, other, other.dataType);
  }
}

void Input::requireShape(const Shape& wanted) const {
  if (!mayEqual(shape, wanted)) fail("{} has shape {}, but must have shape {}", *this, shape, wanted);
}

void Input::requireRank(int rank) const {
  if (shape.rank() != rank) fail("{} has shape {}, but must have rank {}", *this, shape, rank);
}

void Input::requireRankAtLeast(int rank) const {
  if (shape.rank() < rank) fail("{} has shape {}, but must have rank {} or more", *this, shape, rank);
}

int Input::axis(int given) const { return axes(given)[0]; }

Axes Input::axes(const Axes& given) const {
  try {
    return normalizeAxes(given, shape.rank());
  } catch (const Error& error) {
    fail("{} has shape {}: {}", *this, shape, error.what());
  }
}

std::vector<std::int64_t> constantIntegers(const SDVariable& variable, std::string_view role) {
  const Input input(variable, role);
  input.requireType(types::integer);
  if (Access::variable(variable).kind != VariableType::Constant) {
    fail("{} must be a constant, since it decides the result's shape", input);
  }
  if (input.shape.rank() > 1) fail("{} has shape {}, but must have rank 0 or 1", input, input.shape);
  return variable.getArr().castTo(DataType::Int64).toVector<std::int64_t>();
}

}  // namespace dodiff::detail
