// Builds a graph from a model's nodes.
#pragma once

#include "dodiff/interchange/import.hpp"

#include "import/mapping.hpp"
#include "problems.hpp"

namespace dodiff::detail::interchange {

class Importer {
 public:
  /// `options.outputs` are not read: the model's have been chosen.
  static SameDiff import(const GraphData& model, const Tables& tables, const ImportOptions& options);

  SameDiff& sameDiff() { return sd_; }
  KnownValues& knownValues() { return known_; }
  bool isInBody() const { return bodies_ > 0; }
  /// How many nodes read a value of the model's.
  int readersOf(const std::string& name) const;
  SDVariables callBody(const GraphData& body, const SDVariables& arguments);
  /// Takes the name from any variable that has it.
  void giveName(In variable, const std::string& name);

 private:
  /// None for a value that a problem has kept from being made. An empty handle for one that is left out.
  using Value = std::optional<SDVariable>;
  using Scope = std::unordered_map<std::string, Value>;

  Importer(const Tables& tables, const ImportOptions& options)
      : tables_(tables), options_(options), sd_(options.graph) {}

  const OpMapping* ownMapping(const NodeData& node) const;
  std::vector<std::string> faultsOf(const NodeData& node) const;
  void survey(const std::vector<const NodeData*>& nodes);

  void requireInputs(const GraphData& model) const;
  Value placeHolderFor(const Declared& input);
  Value leafFor(const Stored& stored);

  SDVariables call(const GraphData& graph, const SDVariables& arguments);
  void addNodes(const std::vector<const NodeData*>& nodes);
  SDVariables outputsOf(const NodeData& node);
  Value lookUp(const std::string& name) const;
  SDVariable valueNamed(const std::string& name) const;
  SDVariable named(SDVariable variable, const std::string& name, std::size_t firstOwn);
  std::string freeName(const std::string& stem);

  const Tables& tables_;
  const ImportOptions& options_;
  SameDiff sd_;
  KnownValues known_;
  Problems problems_;
  std::vector<Scope> scopes_;
  std::unordered_map<std::string, int> readers_, suffixes_;
  int bodies_ = 0;
  std::int64_t nodesAdded_ = 0;
};

}  // namespace dodiff::detail::interchange
