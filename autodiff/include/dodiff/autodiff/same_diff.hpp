#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <source_location>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/autodiff/differential_function.hpp"
#include "dodiff/autodiff/plan.hpp"
#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff {

/// What a graph keeps for life.
struct GraphOptions {
  std::uint64_t seed = 0;  // for ops that draw random numbers, and for layers' first values
};

/// While it lives, new names in its graph start with "name/". Scopes nest, and must end in the reverse order.
class [[nodiscard]] NameScope {
 public:
  NameScope(const NameScope&) = delete;
  NameScope& operator=(const NameScope&) = delete;
  ~NameScope();

 private:
  friend SameDiff;

  NameScope(detail::Graph& graph, const std::string& name);

  std::weak_ptr<detail::Graph> graph_;
  std::string outer_;
};

/// A graph of variables and ops. Its variables stay valid when it is moved. Several threads may evaluate
/// it at once. A call that throws leaves it as it was.
class SameDiff {
  using Location = std::source_location;

 public:
  SameDiff();
  explicit SameDiff(const GraphOptions& options);
  SameDiff(SameDiff&& other) noexcept;
  SameDiff& operator=(SameDiff&& other) noexcept;
  ~SameDiff();

  const GraphOptions& options() const;

  /// An input. A size of -1 is known only when it is fed.
  SDVariable placeHolder(const std::string& name, DataType type, const Shape& shape,
                         Location location = Location::current());

  /// A trained variable. Like the two below, it holds its own copy of the array.
  SDVariable var(const std::string& name, const NDArray& initial, Location location = Location::current());

  /// A variable that updates write, but that is not trained.
  SDVariable state(const std::string& name, const NDArray& initial, Location location = Location::current());

  /// A value that never changes, with an automatic name or yours.
  SDVariable constant(const NDArray& value, Location location = Location::current());
  SDVariable constant(const std::string& name, const NDArray& value, Location location = Location::current());

  /// Constructs an op and adds it, with its output variables. If the first argument is a variable, errors and
  /// reports name the caller's line.
  template <std::derived_from<DifferentialFunction> Op, class... Args>
    requires(!std::same_as<std::tuple_element_t<0, std::tuple<std::decay_t<Args>..., void>>, SDVariable>)
  const Op& addOp(Args&&... constructorArgs) {
    return static_cast<const Op&>(addOp(std::make_unique<Op>(std::forward<Args>(constructorArgs)...), {}));
  }
  template <std::derived_from<DifferentialFunction> Op, class... Args>
  const Op& addOp(const Argument& first, Args&&... others) {
    SDVariable variable = first;
    return static_cast<const Op&>(
        addOp(std::make_unique<Op>(variable, std::forward<Args>(others)...), first.location()));
  }
  /// The same for an op that you have made. The graph then owns it.
  const DifferentialFunction& addOp(std::unique_ptr<DifferentialFunction> op,
                                    Location location = Location::current());

  /// Opens a scope inside those that are open.
  NameScope withNameScope(const std::string& name, Location location = Location::current());

  /// These take a whole name, scopes included. Here and below, a name that no variable has is an error, but
  /// for hasVariable.
  bool hasVariable(const std::string& name) const;
  SDVariable getVariable(const std::string& name, Location location = Location::current()) const;

  /// All of them, in the order that they were made.
  SDVariables variables() const;
  /// Those of one kind, such as the placeholders.
  SDVariables variables(VariableType kind) const;

  /// Freezes a var. It then counts as a constant: minimize and fit leave it as it is, and no update may write
  /// it. It stays one of the weights, which setArray and setWeights can set.
  void convertToConstant(const Argument& variable);

  /// Makes a frozen var, or any floating or complex constant, one that is trained. Plans that exist keep the
  /// value of what was never a var.
  void convertToVariable(const Argument& variable);

  /// What calculateGradients differentiates, and fit lowers by default: the sum of all their elements.
  void setLossVariables(const SDVariables& losses, Location location = Location::current());
  SDVariables getLossVariables() const;

  /// What the model is for: those that an import finds, a saved file keeps, and the dodiff program computes.
  void setOutputVariables(const SDVariables& outputs, Location location = Location::current());
  SDVariables getOutputVariables() const;

  /// Computes the named variables, into arrays that the caller owns.
  Arrays output(const Arrays& feeds, const std::vector<std::string>& names) const;

  /// Computes the gradients of the loss with respect to the named variables, under those names.
  Arrays calculateGradients(const Arrays& feeds, const std::vector<std::string>& names);

  /// Fixes all shapes from the feeds. Each placeholder that is needed must be among them.
  Plan compile(const PlanSpec& spec, Location location = Location::current());

  /// While on, evaluations and the plans that are compiled throw at the first NaN or infinity, naming the
  /// node, its pass, and the op and line that it came from. An infinity that a constant brings in, as in a
  /// mask, is let through. Runs are several times slower.
  void setNonFiniteCheck(bool on);

  /// A table of the variables, with their ops, types and shapes.
  std::string summary() const;

 private:
  friend detail::Access;

  detail::Graph& graph() const;
  void own(std::shared_ptr<detail::Graph> graph) noexcept;

  std::shared_ptr<detail::Graph> graph_;
};

}  // namespace dodiff
