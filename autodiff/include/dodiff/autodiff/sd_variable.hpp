#pragma once

#include <concepts>
#include <initializer_list>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

#include "dodiff/linalg/ndarray.hpp"

namespace dodiff {

class Companion;
class DifferentialFunction;
class SameDiff;

namespace detail {
struct Access;
struct Variable;
}  // namespace detail

/// What is known of a variable before it has a value.
struct TensorType {
  DataType dataType;
  Shape shape;

  bool operator==(const TensorType& other) const = default;
};

/// Where a variable's value comes from.
enum class VariableType {
  PlaceHolder,  // fed on each evaluation
  Variable,     // stored, and trained
  State,        // stored, and written by updates, but not trained
  Constant,
  Array,      // an op's output
  Parameter,  // what a loop's body or a custom gradient's rule is given
};

/// A cheap handle to a variable of a graph. Using one that is empty, or whose SameDiff is gone, throws;
/// but while a Plan of that graph lives, its value can still be read and set.
class SDVariable {
 public:
  /// Empty: what doDiff returns for an argument that has no gradient.
  SDVariable() = default;
  SDVariable(const SDVariable&) = default;
  SDVariable(SDVariable&&) noexcept = default;
  ~SDVariable() = default;

  /// These rebind the handle. So `x[0] = y`, which would change nothing, does not compile: see scatterUpdate.
  SDVariable& operator=(const SDVariable&) & = default;
  SDVariable& operator=(SDVariable&&) & noexcept = default;

  /// Whether the handle is to no variable.
  bool empty() const;

  /// A variable has no value while the graph is built, so `if (x < y)` and `std::max(x, y)` do not compile.
  /// The parameter's name and the remark are here for the compiler's message to show.
  template <std::same_as<bool> UseWhereCondOrEval>
  operator UseWhereCondOrEval() const = delete;  // a variable is no bool: use where, cond, eval or empty()

  /// Whether both are handles to one variable. (== compares elementwise.)
  bool isSame(const SDVariable& other) const;

  /// A part, as in NumPy: `x[2]` drops the first axis, `x[Slice{1, 4}]` keeps it, and `x[{Slice{}, -1}]` is
  /// x[:, -1].
  SDVariable operator[](Index index) const;
  SDVariable operator[](std::initializer_list<Index> indices) const;

  /// gather along the first axis, by a variable or an array of indices.
  SDVariable operator[](const Companion& indices) const;

  /// With its name scopes, such as "fc1/w".
  std::string name() const;

  /// Gives the variable a name that no other has, inside the name scopes now open. Returns this handle.
  SDVariable rename(const std::string& name,
                    std::source_location location = std::source_location::current()) const;

  /// A size of -1 is known only once the graph is fed.
  Shape shape() const;
  DataType dataType() const;
  VariableType variableType() const;
  /// Its graph, wherever that has been moved.
  SameDiff& sameDiff() const;

  /// The op whose output this is; null for a leaf.
  const DifferentialFunction* creator() const;

  /// Computes the value, into an array that the caller owns.
  NDArray eval(const Arrays& feeds = {}) const;

  /// A copy of the value of a var, a state or a constant.
  NDArray getArr() const;

  /// Copies a value of the same type and shape into a var or a state. Plans that exist see it.
  void setArray(const NDArray& value) const;

 private:
  friend detail::Access;

  std::weak_ptr<detail::Variable> variable_;
};

/// A list of handles.
using SDVariables = std::vector<SDVariable>;

/// An option that lists variables. Left out, it has a default; a list that is empty chooses none.
class VariableChoice {
 public:
  VariableChoice() = default;
  VariableChoice(SDVariables variables) : list_(std::move(variables)) {}
  VariableChoice(std::initializer_list<SDVariable> variables) : list_(variables) {}

  /// Nothing, if it was left out.
  const std::optional<SDVariables>& list() const { return list_; }

 private:
  std::optional<SDVariables> list_;
};

/// Computes several variables of one graph in one run, into arrays that the caller owns.
std::vector<NDArray> evaluate(const SDVariables& variables, const Arrays& feeds = {});

/// Its name, type and shape.
std::ostream& operator<<(std::ostream& stream, const SDVariable& variable);

}  // namespace dodiff
