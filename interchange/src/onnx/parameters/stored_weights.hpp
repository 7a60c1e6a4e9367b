// Edits of a model's floating arrays that leave its values as they are.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "graph_data.hpp"
#include "model_bytes.hpp"

namespace dodiff::detail::interchange {

/// How one array comes from another.
enum class Relation { None, Same, Transposed, Reshaped, Repeated };

/// Never Repeated.
Relation relationOf(const NDArray& from, const NDArray& to);

/// Whether all its elements are equal, as in a fresh bias. Two such arrays are often equal by chance.
bool isUniform(const NDArray& array);

/// The array with a size of 1 on each first axis along which it only repeats. A uniform array shows no such
/// axes, so only its first is taken, and only if it `wasExpanded`.
NDArray withoutRepeats(const NDArray& array, bool wasExpanded);

/// Whether a node's input is a running statistic, which is never tied.
bool isStatistic(const NodeData& node, std::size_t input);

/// Nodes and arrays are only ever added, until `finish`. References to them do not last.
class StoredWeights {
 public:
  /// `tie` settles the doubts.
  StoredWeights(GraphData& graph, ArrayBudget& budget, std::optional<bool> tie);

  GraphData& graph() const { return graph_; }

  /// Whether a floating array has this name.
  bool has(const std::string& name) const { return places_.contains(name); }
  NDArray arrayOf(const std::string& name) const;
  /// Whether anything has it.
  bool isTaken(const std::string& name) const { return taken_.contains(name); }

  std::string freeName(const std::string& stem);

  /// Stores a copy, or zeros, under a name that no array has.
  void store(const std::string& name, const NDArray& array, Relation relation = Relation::Same);
  void storeZeros(const std::string& name, const Shape& shape, DataType type);
  /// Returns the copy's name.
  std::string copyOf(const std::string& name);
  void keepConstant(const std::string& name);

  /// The name of a value that equals `wanted`, and comes from the stored array. The two must be related.
  std::string viewOf(const std::string& name, const NDArray& wanted, Relation relation);

  /// Replaces the second array by a view of the first.
  void tie(const std::string& first, const std::string& second);
  /// The same, or nothing, as the user has chosen. With no choice, neither can be trained.
  void doubt(const std::string& first, const std::string& second);
  /// The second was computed from the first, in a way that is lost. They are trained only if they may be
  /// apart.
  void doubtFolded(const std::string& source, const std::string& folded);

  void finish();

 private:
  Stored& at(const std::string& name) { return graph_.stored[places_.at(name)]; }
  void add(const std::string& name, const NDArray& array);
  void addView(const std::string& name, const std::string& from, const Shape& shape, Relation relation);

  GraphData& graph_;
  ArrayBudget& budget_;
  std::optional<bool> tie_;
  std::unordered_map<std::string, std::size_t> places_;
  std::unordered_set<std::string> taken_, tied_;
  std::unordered_map<std::string, int> suffixes_;
};

}  // namespace dodiff::detail::interchange
