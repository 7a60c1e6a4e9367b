// The base of the ops whose classes are private, and how ops are registered.
#pragma once

#include <memory>
#include <span>
#include <utility>

#include "dodiff/autodiff/op_registry.hpp"

#include "autodiff/attributes.hpp"
#include "autodiff/batching.hpp"
#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/kernel.hpp"

namespace dodiff::detail {

using Types = std::vector<TensorType>;
using InputTypes = std::span<const TensorType>;
using InputArrays = std::span<const NDArray>;
using OutputArrays = std::span<NDArray>;

/// The opNum of a Custom op.
int hashOfName(std::string_view opName);

/// `Op` gives its `name` and `arity`, and reads its attributes in its members' initialisers. So it has one
/// constructor, for its function and for the registry alike.
template <class Op>
class BuiltInOp : public DifferentialFunction {
 public:
  BuiltInOp(const SDVariables& arguments, Attributes given)
      : DifferentialFunction(arguments), attributes_(std::move(given)) {}

  std::string_view opName() const final { return Op::name; }
  Attributes attributes() const final { return attributes_; }

 protected:
  template <class T>
  T attribute(const std::string& key) const {
    return detail::attribute<T>(attributes_, key);
  }
  bool hasAttribute(const std::string& key) const { return attributes_.contains(key); }

 private:
  OpTraits plannerTraits() const override { return {}; }
  std::unique_ptr<DifferentialFunction> remade(const SDVariables& arguments,
                                               const Attributes& given) const final {
    return std::make_unique<Op>(arguments, given);
  }

  Attributes attributes_;
};

template <class Op>
SDVariable addNode(const SDVariables& arguments, const Attributes& attributes = {}) {
  return addNode(std::make_unique<Op>(arguments, attributes));
}

/// A definition with the default opType and opNum.
inline OpDefinition customOp(std::string_view opName, OpFactory factory) {
  return {std::string(opName), OpType::Custom, hashOfName(opName), std::move(factory)};
}

inline constexpr std::size_t anyArity = SIZE_MAX;

/// Adds a definition whose factory first checks the number of arguments.
void registerOp(OpRegistry& registry, OpDefinition definition, std::size_t arity);

template <class Op>
std::unique_ptr<DifferentialFunction> makeOp(const SDVariables& arguments, const Attributes& attributes) {
  return std::make_unique<Op>(arguments, attributes);
}

/// Registers BuiltInOps of type Custom.
template <class... Ops>
void registerOps(OpRegistry& registry) {
  (registerOp(registry, customOp(Ops::name, makeOp<Ops>), Ops::arity), ...);
}

/// Registers this module's ops.
void registerPrimitives(OpRegistry& registry);

}  // namespace dodiff::detail
