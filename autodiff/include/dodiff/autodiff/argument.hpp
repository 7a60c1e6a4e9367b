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

/// A variable, or an array, of which a copy becomes a constant in the graph of the variable beside it.
class Companion {
 public:
  Companion(const SDVariable& variable = {}, std::source_location location = std::source_location::current())
      : variable_(variable, location) {}
  Companion(const Argument& variable) : variable_(variable) {}
  Companion(const NDArray& array, std::source_location location = std::source_location::current())
      : variable_({}, location), array_(array) {}

  /// Empty for an array.
  const Argument& variable() const { return variable_; }
  const std::optional<NDArray>& array() const { return array_; }

 private:
  Argument variable_;
  std::optional<NDArray> array_;
};

/// The same, or a plain number, which takes the type of the variable beside it.
class Operand : private Companion {
 public:
  Operand(const SDVariable& variable, std::source_location location = std::source_location::current())
      : Companion(variable, location) {}
  Operand(const NDArray& array, std::source_location location = std::source_location::current())
      : Companion(array, location) {}

  template <class Number>
    requires std::is_arithmetic_v<Number> || std::same_as<Number, Scalar>
  Operand(Number number, std::source_location location = std::source_location::current())
      : Companion(SDVariable(), location), number_(number) {}

  using Companion::array;
  using Companion::variable;
  const std::optional<Scalar>& number() const { return number_; }
  bool isVariable() const { return !number_ && !array(); }

  /// The variable, or a new constant in the graph of `other`, whose type a number takes.
  SDVariable beside(const SDVariable& other) const;

 private:
  std::optional<Scalar> number_;
};

}  // namespace dodiff
