#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff {

namespace detail {
class ArgSet;
class Batching;
struct Kernel;
struct KernelRequest;
struct OpTraits;
}  // namespace detail

/// ND4J's families of ops. An opNum is unique within its family.
enum class OpType { Custom, Broadcast, BroadcastBool, ReduceSame, ReduceFloat };

/// What an op needs, beside its arguments, to be made again. Later releases may add to the alternatives.
struct Attribute : std::variant<bool, std::int64_t, double, std::string, std::vector<std::int64_t>> {
  using variant::variant;
  Attribute() = default;
  Attribute(const Attribute& other);
  Attribute(Attribute&&) noexcept = default;
  Attribute& operator=(const Attribute&) = default;
  Attribute& operator=(Attribute&&) noexcept = default;
  ~Attribute() = default;
};

/// By name.
using Attributes = std::map<std::string, Attribute>;

/// For a factory. T is one of Attribute's alternatives. Throws Error if the attribute is missing or is no T.
template <class T>
T attributeOf(const Attributes& attributes, const std::string& name) = delete;
template <>
bool attributeOf(const Attributes& attributes, const std::string& name);
template <>
std::int64_t attributeOf(const Attributes& attributes, const std::string& name);
template <>
double attributeOf(const Attributes& attributes, const std::string& name);
template <>
std::string attributeOf(const Attributes& attributes, const std::string& name);
template <>
std::vector<std::int64_t> attributeOf(const Attributes& attributes, const std::string& name);

/// A node of the graph. An op of your own overrides opName, calculateOutputTypes, forward and doDiff, and
/// is added with SameDiff::addOp. A plan calls its forward on every run: it is never folded or merged.
class DifferentialFunction {
 public:
  /// The arguments must be of the graph that the op is then added to.
  explicit DifferentialFunction(SDVariables args);
  DifferentialFunction(const DifferentialFunction&) = delete;
  DifferentialFunction& operator=(const DifferentialFunction&) = delete;
  virtual ~DifferentialFunction();

  /// The text must live as long as the op.
  virtual std::string_view opName() const = 0;

  /// By default a hash of opName(), the same in every release.
  virtual int opNum() const;

  /// Custom by default.
  virtual OpType opType() const;

  /// None by default.
  virtual Attributes attributes() const;

  /// Called when the node is added, where sizes may be -1, and again when planning, where none is.
  /// Throws Error on inputs that the op does not take.
  virtual std::vector<TensorType> calculateOutputTypes(std::span<const TensorType> inputs) const = 0;

  /// Must be reentrant. Inputs are read-only. Outputs arrive allocated but unset, to be filled, not
  /// replaced. All are valid during the call only.
  virtual void forward(std::span<const NDArray> inputs, std::span<NDArray> outputs) const = 0;

  /// Takes a gradient for each output (zeros if unused), and returns one for each argument, or an empty
  /// handle for an argument that has none. Written in ops, so that it can be differentiated in turn.
  /// The default throws.
  virtual SDVariables doDiff(const SDVariables& gradients) const;

  /// Whether doDiff is a stand-in for the true derivative, which checkGradients then skips. False by default.
  virtual bool isStraightThrough() const;

  /// As given to the constructor. Asking for one that it lacks is an Error.
  SDVariables args() const { return args_; }
  SDVariable arg(int index = 0) const;
  SDVariable larg() const { return arg(0); }
  SDVariable rarg() const { return arg(1); }

  /// Empty until the op is added to a graph.
  SDVariables outputVariables() const { return outputs_; }
  SDVariable outputVariable(int index = 0) const;

  /// The names of those variables.
  std::vector<std::string> argNames() const;
  std::vector<std::string> outputVariablesNames() const;

  /// Such as `total = reduce_sum(x, axes = [0], keepDims = false)`.
  std::string toString() const;

 private:
  friend detail::Access;

  // What the built-in ops offer the planner.
  virtual detail::OpTraits plannerTraits() const;
  virtual detail::Kernel prepareKernel(const detail::KernelRequest& request) const;

  // An op of the same class on other arguments; null if the class cannot make one.
  virtual std::unique_ptr<DifferentialFunction> remade(const SDVariables& arguments,
                                                       const Attributes& given) const;

  // The outputs for all of vmap's entries at once; none if the op is to run in a loop.
  virtual SDVariables batched(const detail::Batching& batching) const;

  // doDiff as the sweep calls it: with empty handles for unused outputs, and the arguments that matter.
  virtual SDVariables differentiate(const SDVariables& gradients, const detail::ArgSet& wanted) const;

  SDVariables args_;
  SDVariables outputs_;
};

}  // namespace dodiff
