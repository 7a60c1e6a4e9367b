#include "dodiff/autodiff/op_registry.hpp"

#include <utility>

#include "autodiff/built_in_op.hpp"

namespace dodiff {

void OpRegistry::add(OpDefinition definition) {
  const std::string name = definition.opName;
  if (!definition.factory) detail::fail("OpRegistry::add: op \"{}\" has no factory", name);
  if (find(name) != nullptr) detail::fail("OpRegistry::add: an op is already named \"{}\"", name);
  if (const OpDefinition* holder = find(definition.opType, definition.opNum)) {
    detail::fail("OpRegistry::add: \"{}\" has the same type and number, {}, as \"{}\"", name,
                 definition.opNum, holder->opName);
  }
  definitions_.emplace(name, std::move(definition));
}

void OpRegistry::add(const std::string& opName, OpFactory factory) {
  add(detail::customOp(opName, std::move(factory)));
}

const OpDefinition* OpRegistry::find(std::string_view opName) const {
  const auto found = definitions_.find(opName);
  return found == definitions_.end() ? nullptr : &found->second;
}

const OpDefinition* OpRegistry::find(OpType opType, int opNum) const {
  for (const auto& [name, definition] : definitions_) {
    if (definition.opType == opType && definition.opNum == opNum) return &definition;
  }
  return nullptr;
}

std::vector<std::string> OpRegistry::opNames() const {
  std::vector<std::string> names;
  names.reserve(definitions_.size());
  for (const auto& [name, definition] : definitions_) names.push_back(name);
  return names;
}

void detail::registerOp(OpRegistry& registry, OpDefinition definition, std::size_t arity) {
  definition.factory = [name = definition.opName, arity, make = std::move(definition.factory)](
                           const SDVariables& arguments, const Attributes& attributes) {
    return located({name}, [&] {
      if (arity != anyArity && arguments.size() != arity)
        fail("it takes {} arguments, not {}", arity, arguments.size());
      return make(arguments, attributes);
    });
  };
  registry.add(std::move(definition));
}

}  // namespace dodiff
