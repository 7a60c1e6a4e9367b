#include "sweep/twins.hpp"

#include <algorithm>
#include <map>

#include "autodiff/users_ops.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/mix_bits.hpp"

namespace dodiff::detail {
namespace {

constexpr std::size_t fewestRepeats = 64;

std::uint64_t hashOf(const Attribute& attribute) {
  const auto ofValue = []<class T>(const T& value) -> std::uint64_t {
    if constexpr (std::same_as<T, std::vector<std::int64_t>>) {
      std::uint64_t hash = 0;
      for (const std::int64_t each : value) hash = mixBits(hash + 1) ^ static_cast<std::uint64_t>(each);
      return hash;
    } else {
      return std::hash<T>()(value);
    }
  };
  return std::visit(ofValue, static_cast<const Attribute::variant&>(attribute));
}

bool isLoneNumber(const Variable& variable) {
  return variable.kind == VariableType::Constant && variable.type.shape.rank() == 0 &&
         &variable != variable.graph->runContext().training;
}

/// Value numbering: two nodes are equal if they apply the same op to the same first twins.
class TwinFinder {
 public:
  explicit TwinFinder(VariableSet distinct) : distinct_(std::move(distinct)) {}

  void visit(const Node& node) {
    std::uint64_t hash = std::hash<std::string_view>()(node.op->opName());
    for (const Variable* input : node.inputs) hash = mixBits(hash + firstOf(input)->id);
    if (!mayMerge(node)) return;
    const Attributes attributes = node.op->attributes();
    for (const auto& [name, attribute] : attributes) hash = mixBits(hash + hashOf(attribute));

    const auto& all = node.outputs.front()->graph->nodes();
    const auto numbered = [this](const Variable* input) { return firstOf(input); };
    const auto isSame = [&](std::size_t id) {
      return all[id]->op->opName() == node.op->opName() && all[id]->op->attributes() == attributes &&
             std::ranges::equal(all[id]->inputs, node.inputs, {}, numbered, numbered);
    };
    const Node& first = *all[nodes_.findOrAdd(hash, node.id, isSame)];
    if (&first == &node || isUsers(node) || isUsers(first)) return;
    for (std::size_t i = 0; i < node.outputs.size(); ++i) firsts[node.outputs[i]] = first.outputs[i];
  }

  VariableMap<const Variable*> firsts;

 private:
  /// identityOf is how a user asks for a variable of its own.
  bool mayMerge(const Node& node) const {
    return node.traits.pure && node.op->opName() != "identity" &&
           std::ranges::none_of(node.outputs, [&](const Variable* each) { return distinct_.contains(each); });
  }

  /// Each use of a plain number is a constant of its own, so those go by their bits.
  const Variable* firstOf(const Variable* variable) {
    if (const auto* found = firsts.find(variable)) return *found;
    if (!isLoneNumber(*variable) || distinct_.contains(variable)) return variable;
    const std::string_view bits(static_cast<const char*>(rawData(variable->value)),
                                byteCount(variable->value));
    const Variable* first = numbers_.try_emplace({variable->type.dataType, bits}, variable).first->second;
    if (first != variable) firsts[variable] = first;
    return first;
  }

  VariableSet distinct_;
  IndexTable nodes_;
  std::map<std::pair<DataType, std::string_view>, const Variable*> numbers_;
};

}  // namespace

Twins::Twins(const Region& region, const std::vector<const Node*>& swept, const VariableList& xs) {
  if (swept.size() < 2 * fewestRepeats) return;
  VariableSet distinct = region.parameters;
  distinct.insert(xs.begin(), xs.end());
  TwinFinder finder(std::move(distinct));
  for (const Node* node : nodesOf(region, readsValue)) finder.visit(*node);
  const auto isRepeat = [&](const Node* node) { return finder.firsts.contains(node->outputs[0]); };
  if (2 * std::ranges::count_if(swept, isRepeat) <= std::ssize(swept)) return;

  firsts_ = std::move(finder.firsts);
  VariableList& pinned = premise_.pinned;
  for (const auto& [twin, first] : firsts_.entries()) pinned.insert(pinned.end(), {twin, first});
  std::ranges::sort(pinned, {}, &Variable::id);
  pinned.erase(std::unique(pinned.begin(), pinned.end()), pinned.end());
  premise_.reason =
      "is equal to other variables, and a gradient that merges them has been taken; to keep it apart, pass "
      "it "
      "through identityOf";
}

const Variable* Twins::firstOf(const Variable* variable) const {
  const auto* found = firsts_.find(variable);
  return found == nullptr ? variable : *found;
}

}  // namespace dodiff::detail
