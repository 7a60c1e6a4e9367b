// The parameter types of graph-building functions. They convert implicitly from what callers pass, and
// note the caller's file and line for error messages. Callers need not name them.
#pragma once

#include <concepts>
#include <optional>
#include <source_location>

#include "dodiff/autodiff/sd_variable.hpp"
#include "dodiff/linalg/scalar.hpp"

namespace dodiff {

/// A variable.
class Argument : public SDVariable {
 public:
  Argument(const SDVariable& variable, std::source_location location = std::source_location::current())
      : SDVariable(variable), location_(location) {}

  const std::source_location& location() const { return location_; }

 private:
  std::source_location location_;
};

/// A variable, or a plain number, which takes the type of the variable beside it.
class Operand {
 public:
  Operand(const SDVariable& variable, std::source_location location = std::source_location::current())
      : variable_(variable, location) {}

  template <class Number>
    requires std::is_arithmetic_v<Number> || std::same_as<Number, Scalar>
  Operand(Number number, std::source_location location = std::source_location::current())
      : variable_({}, location), number_(number) {}

  /// Empty for a number.
  const Argument& variable() const { return variable_; }
  const std::optional<Scalar>& number() const { return number_; }

 private:
  Argument variable_;
  std::optional<Scalar> number_;
};

}  // namespace dodiff
