#include "autodiff/fingerprint.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/ranges.h>

#include "graph/body.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/mix_bits.hpp"

namespace dodiff::detail {
namespace {

std::uint64_t combined(std::uint64_t hash, std::uint64_t more) {
  return mixBits(hash + 0x9E3779B97F4A7C15U) ^ more;
}

}  // namespace

std::uint64_t hashed(std::uint64_t hash, std::string_view bytes) {
  hash = combined(hash, bytes.size());
  for (std::size_t at = 0; at < bytes.size(); at += sizeof hash) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, std::min(sizeof word, bytes.size() - at));
    hash = combined(hash, word);
  }
  return mixBits(hash);
}

std::uint64_t Fingerprints::of(const Variable* variable) {
  if (hashes_.contains(variable)) return known(variable);
  const auto isNew = [&](const Node& node, std::size_t i) { return !hashes_.contains(node.inputs[i]); };
  for (const Node* node : nodesOf({{variable}}, isNew)) {
    const std::uint64_t hash = ofNode(*node);
    for (std::size_t i = 0; i < node->outputs.size(); ++i) hashes_[node->outputs[i]] = mixBits(hash + i);
  }
  return known(variable);
}

std::uint64_t Fingerprints::known(const Variable* variable) {
  const auto [entry, isNew] = hashes_.try_emplace(variable);
  if (isNew) entry->second = ofLeaf(*variable);
  return entry->second;
}

std::uint64_t Fingerprints::ofLeaf(const Variable& leaf) const {
  std::uint64_t type = hashed(0, toString(leaf.type.dataType));
  for (const std::int64_t size : leaf.type.shape) type = combined(type, size);
  if (leaf.kind == VariableType::Parameter) return type;
  if (leaf.kind != VariableType::Constant || &leaf == leaf.graph->runContext().training)
    return hashed(type + 1, leaf.name);
  if (constants_ == Constants::ByType) return type + 2;
  return hashed(type + 2, {static_cast<const char*>(rawData(leaf.value)), byteCount(leaf.value)});
}

std::uint64_t Fingerprints::ofNode(const Node& node) {
  std::uint64_t hash = hashed(0, node.op->opName());
  for (const Variable* input : node.inputs) hash = combined(hash, known(input));
  const Attributes attributes = node.op->attributes();
  const bool hasBody = node.traits.holdsRegion || node.traits.isCustomGradient();
  const auto listed = [&](const std::string& name) {
    return variablesAttribute(attributes, name, Access::handle(*node.outputs[0]));
  };
  if (hasBody) {
    std::uint64_t place = mixBits(node.traits.depth);
    for (const Variable* parameter : listed("parameters")) {
      if (parameter->kind == VariableType::Parameter)
        hashes_.emplace(parameter, combined(ofLeaf(*parameter), ++place));
    }
  }
  for (const auto& [name, attribute] : attributes) {
    if (node.traits.builtIn && name == "stream") continue;  // it only counts what was made before
    hash = hashed(hash, name);
    if (hasBody && listsVariables(name)) {
      for (const Variable* each : listed(name)) hash = combined(hash, of(each));
    } else {
      hash = hashed(hash, std::visit([](const auto& value) { return fmt::format("{}", value); },
                                     static_cast<const Attribute::variant&>(attribute)));
    }
  }
  return hash;
}

}  // namespace dodiff::detail
