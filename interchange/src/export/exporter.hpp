// Turns variables into ONNX nodes.
#pragma once

#include <unordered_set>

#include "autodiff/region.hpp"
#include "export/rules.hpp"

namespace dodiff::detail::interchange {

/// A node of this type stands for an op that cannot be exported, and has the reason as its "reason".
inline constexpr std::string_view inexpressible = "?";

/// It adds to the graph as it goes, so its caller holds a Transaction that is never committed.
class Exporter {
 public:
  /// With nodes that nothing needs still in it.
  static GraphData graphOf(const SDVariables& outputs, const OpMappings& own);

 private:
  /// Where nodes go, and the names that variables have there. A body has names of its own for all of its
  /// variables, since regions share their nodes.
  struct Scope {
    GraphData& graph;
    std::unordered_map<const Variable*, std::string> names = {};
    std::unordered_map<std::string, Names> made = {};  // by what a plain node computes
  };

  explicit Exporter(const OpMappings& own) : own_(own) {}

  std::string freeName(const std::string& stem);
  std::string nameOf(Scope& scope, const Variable* variable);
  Names namesOf(Scope& scope, const VariableList& variables);
  std::string addLeaf(const Variable& leaf);
  std::string asStatistic(const Variable& leaf, const std::string& constant);
  Names add(Scope& scope, const Node& node);
  Names emit(Scope& scope, NodeData data, const VariableList& outputs);
  std::optional<std::string> shortCut(NodeData& data) const;

  // These are in regions.cpp.
  Names addRegion(Scope& scope, const Node& node);
  Names addBranch(Scope& scope, const Node& node, const Names& arguments);
  Names addScan(Scope& scope, const Node& node, Names arguments);
  Names addLoop(Scope& scope, const Node& node, const Names& arguments);
  Names inlined(GraphData& graph, const VariableList& parameters, const Names& arguments,
                const VariableList& results);
  std::string addInput(GraphData& body, const TensorType& type);
  void addOutputs(GraphData& body, const Names& names, const VariableList& like);

  const OpMappings& own_;
  GraphData model_;
  std::vector<NodeData> constants_;
  std::unordered_map<const Variable*, std::string> leaves_, statistics_;
  std::unordered_map<std::string, std::string> smallConstants_;  // by their content
  std::unordered_map<std::string, NodeData> undoable_;           // what made a value, if another may undo it
  std::unordered_set<std::string> taken_, inBodies_;             // names
};

}  // namespace dodiff::detail::interchange
