// The tracing exporter writes each further array that equals an earlier one as an Identity of that. One with
// a name of its own, such as "norm2.weight", was a parameter of its own. One that constant folding has made,
// such as "onnx::MatMul_26", may also be a second use of the same parameter. Then the nodes' names must tell,
// which are paths such as "/layers.1/linear/MatMul".

#include <algorithm>
#include <set>
#include <tuple>

#include "onnx/parameters/parameters.hpp"

namespace dodiff::detail::interchange {
namespace {

Names piecesOf(std::string_view text, char separator) {
  Names pieces;
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find(separator, begin), text.size());
    if (end != begin) pieces.emplace_back(text.substr(begin, end - begin));
  }
  return pieces;
}

bool isFolded(const std::string& name) { return name.starts_with("onnx::") || withoutCount(name).empty(); }

bool isMadeByExporter(const std::string& name) { return isFolded(name) || name.starts_with("val_"); }

/// A module's path, and the name of a node within its call. Both are empty if that is not known.
struct Use {
  Names module;
  std::string node;
  bool operator<(const Use& other) const {
    return std::tie(module, node) < std::tie(other.module, other.node);
  }
};

/// What is left of two paths without their common end. For a copied module, that is the same for all in it.
std::pair<Names, Names> differenceOf(Names a, Names b) {
  while (!a.empty() && !b.empty() && a.back() == b.back()) {
    a.pop_back();
    b.pop_back();
  }
  return std::minmax(a, b);
}

/// Equal or transposed arrays agree in these.
std::string outlineOf(const NDArray& array) {
  const std::size_t size = sizeOf(array.dataType());
  const std::string_view bytes(static_cast<const char*>(rawData(array)), byteCount(array));
  return fmt::format("{} {}{}", bytes.size(), bytes.substr(0, size), bytes.substr(bytes.size() - size));
}

class Restorer {
 public:
  explicit Restorer(StoredWeights& weights) : weights_(weights), graph_(weights.graph()) {}

  void restore() {
    Names stored;
    for (const Stored& each : graph_.stored) {
      if (weights_.has(each.name)) stored.push_back(each.name);
    }
    const bool hasCopies = storeCopies();
    for (const Stored& each : graph_.stored) noteModulesOf(each.name);
    for (std::size_t node = 0; node < graph_.nodes.size(); ++node) {
      for (std::size_t i = 0; i < graph_.nodes[node].inputs.size(); ++i)
        readers_[graph_.nodes[node].inputs[i]].emplace_back(node, i);
    }
    for (const auto& [first, copies] : copies_) judgeAll(first, copies);
    judgeTransposes(stored);
    const bool isSimplified = !hasCopies && std::ranges::any_of(stored, [&](const std::string& name) {
      return isSharedByChance(name);
    });
    const bool isOfDynamo = std::ranges::any_of(
        graph_.nodes, [](const NodeData& node) { return node.name.starts_with("node_"); });
    constexpr std::int64_t mostMerged = 1024;  // by the dynamo exporter
    for (const std::string& name : stored) {
      if (isSimplified || (isOfDynamo && weights_.arrayOf(name).elementCount() <= mostMerged))
        doubtUses(name);
    }
  }

 private:
  using Reader = std::pair<std::size_t, std::size_t>;  // a node, and one of its inputs

  bool storeCopies() {
    const Names outputs = namesOf(graph_.outputs);
    const auto isCopy = [&](const NodeData& node) {
      return node.opType == "Identity" && withoutCount(node.name) == "Identity" && node.inputs.size() == 1 &&
             node.outputs.size() == 1 && weights_.has(node.inputs[0]) && !weights_.has(node.outputs[0]) &&
             std::ranges::count(outputs, node.outputs[0]) == 0;
    };
    std::erase_if(graph_.nodes, [&](const NodeData& node) {
      if (isCopy(node)) copies_[node.inputs[0]].push_back(node.outputs[0]);
      return isCopy(node);
    });
    for (const auto& [first, copies] : copies_) {
      const NDArray array = weights_.arrayOf(first);
      for (const std::string& copy : copies) {
        weights_.store(copy, array);
        if (!isFolded(first) && !isFolded(copy) && !isUniform(array))
          clones_.insert(differenceOf(piecesOf(first, '.'), piecesOf(copy, '.')));
      }
    }
    return !copies_.empty();
  }

  void noteModulesOf(const std::string& parameter) {
    const std::size_t dot = parameter.rfind('.');
    if (dot != std::string::npos) modules_.insert(piecesOf(std::string_view(parameter).substr(0, dot), '.'));
  }

  /// A Sequential's child repeats its parent's name, as in "/blocks/blocks.0". A second call adds "_1".
  Use useOf(const NodeData& node) const {
    const Names scopes = piecesOf(node.name, '/');
    if (!node.name.starts_with('/') || scopes.empty()) return {};
    Use use{{}, scopes.back()};
    for (std::size_t i = 0; i + 1 < scopes.size(); ++i) {
      if (scopes[i + 1].starts_with(scopes[i] + '.')) continue;
      std::ranges::move(piecesOf(scopes[i], '.'), std::back_inserter(use.module));
    }
    if (!use.module.empty() && !modules_.contains(use.module) &&
        use.module.back().find('_') != std::string::npos)
      use.module.back() = withoutCount(use.module.back());
    return use;
  }

  Use useOf(const std::string& array) const {
    const auto found = readers_.find(array);
    return found == readers_.end() || found->second.empty()
               ? Use()
               : useOf(graph_.nodes[found->second.front().first]);
  }

  void judgeAll(const std::string& first, const Names& copies) {
    std::map<Use, std::string> earlier = {{useOf(first), first}};
    for (const std::string& copy : copies) {
      if (!isFolded(copy) && !isFolded(first)) continue;
      const Use use = useOf(copy);
      const auto [same, isNew] = earlier.emplace(use, copy);
      if (!isNew && !use.node.empty() && isFolded(copy)) {
        weights_.tie(same->second, copy);
      } else {
        judge(first, copy);
      }
    }
  }

  void judge(const std::string& first, const std::string& second) {
    const Use a = useOf(first);
    const Use b = useOf(second);
    const bool isOneModule = !a.node.empty() && !b.node.empty() && a.module == b.module;
    const bool mayBeFoldedTwice = isOneModule && isFolded(first);
    if (!mayBeFoldedTwice && isUniform(weights_.arrayOf(first))) return;
    if (!clones_.contains(differenceOf(a.module, b.module))) weights_.doubt(first, second);
  }

  /// Such as an embedding, and the head that reads it transposed.
  void judgeTransposes(const Names& stored) {
    std::map<std::string, std::string> matrices;
    for (const std::string& name : stored) {
      const NDArray array = weights_.arrayOf(name);
      if (array.shape().rank() != 2 || isUniform(array)) continue;
      const auto [other, isNew] = matrices.emplace(outlineOf(array), name);
      if (!isNew && isMadeByExporter(name) &&
          relationOf(weights_.arrayOf(other->second), array) == Relation::Transposed)
        judge(other->second, name);
    }
  }

  /// As after a tool has taken the Identity nodes out.
  bool isSharedByChance(const std::string& name) {
    std::set<Names> modules;
    for (const auto& [node, input] : readers_[name]) modules.insert(useOf(graph_.nodes[node]).module);
    const NDArray array = weights_.arrayOf(name);
    return modules.size() > 1 && array.elementCount() > 1 && isUniform(array);
  }

  /// Gives each use of an array a copy. A plain number that several nodes read is no parameter.
  void doubtUses(const std::string& name) {
    if (weights_.arrayOf(name).elementCount() == 1 && isMadeByExporter(name)) return;
    if (readers_[name].size() == 1) return;
    std::map<Use, std::string> copies;
    for (const auto& [node, input] : readers_[name]) {
      Use use = useOf(graph_.nodes[node]);
      use.node = fmt::format("{} {}", use.node.empty() ? std::to_string(node) : use.node, input);
      if (isStatistic(graph_.nodes[node], input)) {
        graph_.nodes[node].inputs[input] = weights_.copyOf(name);
        continue;
      }
      const auto [copy, isNew] = copies.emplace(use, name);
      if (isNew && copies.size() > 1) weights_.doubt(name, copy->second = weights_.copyOf(name));
      graph_.nodes[node].inputs[input] = copy->second;
    }
  }

  StoredWeights& weights_;
  GraphData& graph_;
  std::map<std::string, Names> copies_;  // by the array that they equal
  std::map<std::string, std::vector<Reader>> readers_;
  std::set<Names> modules_;                   // that have named parameters
  std::set<std::pair<Names, Names>> clones_;  // modules that are known to be copies of each other
};

}  // namespace

std::string_view withoutCount(std::string_view name) {
  const std::size_t end = name.find_last_not_of("0123456789") + 1;
  if (end == 0) return {};
  return end != name.size() && name[end - 1] == '_' ? name.substr(0, end - 1) : name;
}

void restoreFromNames(StoredWeights& weights) { Restorer(weights).restore(); }

void restoreDoubts(StoredWeights& weights) {
  Names doubted;
  for (const NodeData& node : weights.graph().nodes) {
    if (node.note == maybeTied && node.inputs.size() == 1 && weights.has(node.inputs[0]))
      doubted.push_back(node.inputs[0]);
  }
  std::map<std::string, std::string> firsts;
  for (const std::string& name : doubted) {
    const NDArray array = weights.arrayOf(name);
    const std::string& first = firsts.emplace(outlineOf(array), name).first->second;
    if (first != name && relationOf(weights.arrayOf(first), array) != Relation::None)
      weights.doubt(first, name);
  }
}

}  // namespace dodiff::detail::interchange
