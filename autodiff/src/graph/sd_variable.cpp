#include "dodiff/autodiff/sd_variable.hpp"

#include <ostream>

#include "autodiff/build.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff {

using detail::Access;
using detail::fail;

detail::Variable& Access::variable(const SDVariable& handle) {
  if (const auto variable = handle.variable_.lock()) return *variable;  // the graph keeps it alive
  if (handle.empty()) fail("a variable is empty: it was never given a value");
  fail("a variable has outlived its SameDiff, or was made in a call that failed");
}

SDVariable Access::handle(const Variable& variable) {
  SDVariable handle;
  handle.variable_ = const_cast<Variable&>(variable).weak_from_this();
  return handle;
}

bool SDVariable::empty() const { return isSame({}); }

bool SDVariable::isSame(const SDVariable& other) const {
  return !variable_.owner_before(other.variable_) && !other.variable_.owner_before(variable_);
}

std::string SDVariable::name() const {
  const detail::Variable& variable = Access::variable(*this);
  const auto lock = variable.graph->lock();
  return variable.name;
}

SDVariable SDVariable::rename(const std::string& name, std::source_location location) const {
  return detail::build("rename", {*this, location}, [&] {
    detail::Variable& variable = Access::variable(*this);
    variable.graph->rename(variable, variable.graph->scoped(name));
    return *this;
  });
}

Shape SDVariable::shape() const { return Access::variable(*this).type.shape; }

DataType SDVariable::dataType() const { return Access::variable(*this).type.dataType; }

VariableType SDVariable::variableType() const { return publicKind(Access::variable(*this)); }

SameDiff& SDVariable::sameDiff() const {
  SameDiff* owner = detail::graphOf(*this).owner();
  if (owner == nullptr) fail("\"{}\" has outlived its SameDiff; only a Plan keeps it", name());
  return *owner;
}

const DifferentialFunction* SDVariable::creator() const {
  const detail::Node* node = Access::variable(*this).creator;
  return node == nullptr ? nullptr : node->op.get();
}

NDArray SDVariable::getArr() const {
  const detail::Variable& variable = Access::variable(*this);
  if (!detail::isWritable(variable) && variable.kind != VariableType::Constant) {
    fail("getArr: \"{}\" stores no value, as a var, a state or a constant does; use eval", name());
  }
  return copyOfValue(variable);
}

void SDVariable::setArray(const NDArray& value) const {
  const detail::Variable& variable = Access::variable(*this);
  if (!detail::isWritable(variable)) {
    fail("setArray: \"{}\" is not a var or a state", name());
  }
  if (variable.type != TensorType{value.dataType(), value.shape()}) {
    fail("setArray: \"{}\" is {} {}, but the array is {} {}", name(), variable.type.dataType,
         variable.type.shape, value.dataType(), value.shape());
  }
  detail::copyValues(value, toChange(variable));
}

std::ostream& operator<<(std::ostream& stream, const SDVariable& variable) {
  if (variable.empty()) return stream << "an empty variable";
  return stream << '"' << variable.name() << "\": " << variable.dataType() << ' ' << variable.shape();
}

}  // namespace dodiff
