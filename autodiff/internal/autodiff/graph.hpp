// The storage behind a SameDiff.
#pragma once

#include <bit>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "dodiff/autodiff/same_diff.hpp"
#include "dodiff/linalg/scalar.hpp"

#include "autodiff/graph_mutex.hpp"
#include "autodiff/index_table.hpp"
#include "autodiff/kernel.hpp"
#include "autodiff/short_list.hpp"
#include "linalg/errors/call_site.hpp"

namespace dodiff::detail {

class Inspector;

struct Node {
  std::size_t id;  // nodes come after those that they read
  std::unique_ptr<DifferentialFunction> op;
  const OpTraits& traits;
  CallSite site;       // the user's call that added it
  const Node* origin;  // the node whose gradient rule added it, if any
  ShortList<const Variable*> inputs;
  ShortList<const Variable*> outputs;
  std::unique_ptr<const OpTraits> ownTraits;  // null if it has none, as most nodes do
};

struct Variable : std::enable_shared_from_this<Variable> {
  Graph* graph = nullptr;
  std::size_t id = 0;        // its place in the graph
  std::uint64_t serial = 0;  // see variablesMade
  VariableType kind = VariableType::Array;
  TensorType type;
  std::string name;
  const Node* creator = nullptr;
  NDArray value;  // of a var, a state or a constant; read-only, and its buffer never moves
  mutable std::uint64_t version =
      0;                         // goes up with each change of the value, which is by a plan or by toChange
  std::optional<Scalar> number;  // the plain number that a constant was rounded from
  bool frozen = false;           // a var that users see as a constant. Plans still read it as they run.
  bool wasEntry = false;  // a parameter of vmap's function, for which vmap's results have other variables
  std::string purpose;    // of an updater's state: what tells its optimiser from others; empty if not known

  // How to take back an automatic name.
  int* nameCounter = nullptr;
  int previousCount = 0;
};

/// Hashes a variable's address so that those which were made one after another are near each other in a
/// table.
struct ByAddress {
  std::size_t operator()(const Variable* variable) const noexcept {
    return reinterpret_cast<std::uintptr_t>(variable) / std::bit_floor(sizeof(Variable));
  }
};

/// How many variables all graphs have made, which is the next one's serial. By this a function that is given
/// no graph can tell what was added to one meanwhile.
std::uint64_t variablesMade();

/// The node outside any gradient from which this one came, through the rules of any order.
inline const Node& forwardNodeOf(const Node& node) {
  const Node* forward = &node;
  while (forward->origin != nullptr) forward = forward->origin;
  return *forward;
}

/// Such as "placeHolder".
std::string_view toText(VariableType kind);

inline bool isTrained(const Variable& variable) {
  return variable.kind == VariableType::Variable && !variable.frozen;
}

/// The kind that users see.
inline VariableType publicKind(const Variable& variable) {
  return variable.frozen ? VariableType::Constant : variable.kind;
}

inline bool isWritable(const Variable& variable) {
  return variable.kind == VariableType::Variable || variable.kind == VariableType::State;
}

/// A var's or a state's value, for a caller that is about to write it.
NDArray toChange(const Variable& leaf);

/// A copy of a leaf's value. Unlike the others, the count of runs may be changing on another thread.
NDArray copyOfValue(const Variable& leaf);

/// What is kept of work on a graph, and no longer holds once the graph has changed.
class GraphCache {
 public:
  GraphCache() = default;
  GraphCache(const GraphCache&) = delete;
  GraphCache& operator=(const GraphCache&) = delete;
  virtual ~GraphCache() = default;

  virtual void clear() noexcept = 0;
};

/// What a sweep is for. Forward mode is two of them: see forward_sweep.cpp.
enum class SweepRole { Reverse, FirstOfForward, SecondOfForward };

/// The circumstances in which nodes are being added. Whoever changes one puts it back, as by a Temporarily.
struct BuildScope {
  std::string namePrefix;
  const Node* origin = nullptr;       // of the new nodes
  const Variable* loopKey = nullptr;  // see drawKey
  int tracerDepth = 0;                // how many bodies are being built, one inside the other
  SweepRole sweepRole =
      SweepRole::Reverse;  // of the sweep under way, and of those over the bodies that it meets
  Inspector* inspector = nullptr;
};

/// Gives a place another value for as long as it lives.
template <class T>
class Temporarily {
 public:
  Temporarily(T& place, std::type_identity_t<T> value)
      : place_(place), before_(std::exchange(place, std::move(value))) {}
  Temporarily(const Temporarily&) = delete;
  Temporarily& operator=(const Temporarily&) = delete;
  ~Temporarily() { place_ = std::move(before_); }

  const T& before() const { return before_; }

 private:
  T& place_;
  T before_;
};

/// What ops can know of a run: see run_context.hpp. Each leaf is null until an op needs it.
struct RunContext {
  const Variable* training = nullptr;
  const Variable* runs = nullptr;
  std::int64_t streams = 0;  // how many random ops have been made
};

/// What all calls of fit have done, so that the next has shuffles and seeds of its own.
struct Fitted {
  std::int64_t epochs = 0, steps = 0;
  bool sinceLoaded = false;  // or made
};

/// Variables and nodes in the order that they were made. Ownership is flat, so nothing recurses.
/// Callers hold lock(), but for what is immutable: a Node once its call has ended, and all of a Variable
/// but its name, its value, and whether it is trained.
class Graph : public std::enable_shared_from_this<Graph> {
 public:
  explicit Graph(const GraphOptions& graphOptions);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph();

  [[nodiscard]] std::unique_lock<GraphMutex> lock() const { return std::unique_lock(mutex_); }

  /// A leaf named exactly `name`, which must be free.
  SDVariable addLeaf(VariableType kind, const std::string& name, const TensorType& type,
                     const NDArray& value);

  /// A constant with an automatic name. Like any leaf, it shares `value` unless that is small.
  SDVariable addConstant(const NDArray& value);

  /// A stand-in, inside a region, for what the node that holds the region passes to it.
  /// Like a node's outputs, it gets an automatic name unless it is given one.
  const Variable* addParameter(const TensorType& type, const std::string& name = {});

  Node& addNode(std::unique_ptr<DifferentialFunction> op, std::span<const std::string> names = {});

  /// Makes the last node the origin of those before it, from `first` on, that have none.
  void claimAsRule(std::size_t first);

  /// How far the graph has grown, and taking back all that came after that.
  struct Mark {
    std::size_t variables, nodes;
    std::int64_t streams;
  };
  Mark mark() const { return {variables_.size(), nodes_.size(), runContext_.streams}; }
  void truncate(const Mark& mark) noexcept;

  /// `name` inside the open name scopes.
  std::string scoped(std::string_view name) const;
  void rename(Variable& variable, const std::string& name);

  const Variable* find(std::string_view name) const;

  /// Throws if there is none.
  const Variable& named(std::string_view name) const;

  /// Throws if the handle is empty, or of another graph.
  const Variable& member(const SDVariable& handle) const;

  const std::vector<std::shared_ptr<Variable>>& variables() const { return variables_; }
  const std::vector<std::unique_ptr<Node>>& nodes() const { return nodes_; }
  std::size_t nodeCount() const { return nodes_.size(); }

  const GraphOptions& options() const { return options_; }

  /// Null once only plans keep the graph alive.
  SameDiff* owner() const { return owner_; }
  void setOwner(SameDiff* owner) noexcept { owner_ = owner; }

  const BuildScope& scope() const { return scope_; }
  BuildScope& scope() { return scope_; }

  const RunContext& runContext() const { return runContext_; }
  void setRunContext(const RunContext& context) { runContext_ = context; }

  const Fitted& fitted() const { return fitted_; }
  void setFitted(const Fitted& fitted) { fitted_ = fitted; }

  bool checksNonFinite() const { return checksNonFinite_; }
  void setNonFiniteCheck(bool on) { checksNonFinite_ = on; }

  const SDVariables& outputs() const { return outputs_; }
  void setOutputs(SDVariables outputs) { outputs_ = std::move(outputs); }

  const SDVariables& losses() const { return losses_; }
  void setLosses(SDVariables losses);

  /// The gradients of the losses that calculateGradients has added, by what they are taken in.
  std::unordered_map<const Variable*, SDVariable>& lossGradients() { return lossGradients_; }

  /// The plans behind eval, and the large constants that plans have folded. Each is null until it is needed.
  std::unique_ptr<GraphCache>& plans() { return plans_; }
  std::unique_ptr<GraphCache>& folded() { return folded_; }

 private:
  friend class Transaction;

  Variable& addVariable(VariableType kind, const TensorType& type);
  NDArray kept(const NDArray& value);
  void requireFree(const std::string& name) const;
  bool enter(const Variable& variable);
  void nameAutomatically(Variable& variable, std::string_view stem);

  GraphOptions options_;
  SameDiff* owner_ = nullptr;
  BuildScope scope_;
  RunContext runContext_;
  Fitted fitted_;
  bool checksNonFinite_ = false;
  SDVariables outputs_, losses_;
  std::unordered_map<const Variable*, SDVariable> lossGradients_;

  mutable GraphMutex mutex_;
  std::vector<std::shared_ptr<Variable>> variables_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::shared_ptr<void> slab_;  // which the latest small values share
  std::size_t slabUsed_ = 0;
  const OpTraits noTraits_;
  IndexTable byName_;  // of the variables
  std::unordered_map<std::string, int> nameCounters_;
  const CallSite* site_ = nullptr;  // of the outermost Transaction
  std::unique_ptr<GraphCache> plans_, folded_;
};

/// Locks a graph and, unless committed, takes back all that was added to it meanwhile.
class Transaction {
 public:
  explicit Transaction(Graph& graph);

  /// Also makes `site` that of new nodes, unless an outer transaction has one.
  Transaction(Graph& graph, const CallSite& site);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void commit() { committed_ = true; }

 private:
  Graph& graph_;
  std::unique_lock<GraphMutex> lock_;
  CallSite site_ = {};
  Graph::Mark start_{};
  bool committed_ = false;
};

/// The private side of the public classes.
struct Access {
  /// Throws if the handle is empty or its graph is gone.
  static Variable& variable(const SDVariable& handle);
  static bool isGone(const SDVariable& handle) { return handle.variable_.expired(); }
  static SDVariable handle(const Variable& variable);

  /// A plan for a graph's own cache, which must not keep the graph alive.
  static Plan unowningPlan(std::unique_ptr<Executable> executable);

  /// One for another cache, with no frame yet and nothing bound. The graph must be locked.
  static Plan framelessPlan(Graph& graph, const PlanSpec& spec);

  static Executable& executable(const Plan& plan) { return plan.executable(); }

  static Graph& graph(const SameDiff& sd) { return sd.graph(); }
  static const SDVariables& arguments(const DifferentialFunction& op) { return op.args_; }
  static SDVariables& outputs(DifferentialFunction& op) { return op.outputs_; }
  static OpTraits traits(const DifferentialFunction& op) { return op.plannerTraits(); }
  static SDVariables differentiate(const DifferentialFunction& op, const SDVariables& gradients,
                                   const ArgSet& wanted) {
    return op.differentiate(gradients, wanted);
  }
  static std::unique_ptr<DifferentialFunction> remade(const DifferentialFunction& op,
                                                      const SDVariables& arguments,
                                                      const Attributes& attributes) {
    return op.remade(arguments, attributes);
  }
  static SDVariables batched(const DifferentialFunction& op, const Batching& batching) {
    return op.batched(batching);
  }
  static Kernel prepare(const DifferentialFunction& op, const KernelRequest& request) {
    return op.prepareKernel(request);
  }
};

inline Graph& graphOf(const SDVariable& handle) { return *Access::variable(handle).graph; }

}  // namespace dodiff::detail
