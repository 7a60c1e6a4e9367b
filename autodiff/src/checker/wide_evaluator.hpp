#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <unordered_set>

#include "graph/inspector.hpp"
#include "program/program.hpp"

namespace dodiff::detail {

/// A copy, with single precision made double.
NDArray widened(const NDArray& array);

/// The reference evaluator, but with every single-precision value in double precision, inside regions too.
/// The graph keeps its types: an op's forward goes by those of its arrays.
class WideEvaluator final : public Inspector {
 public:
  WideEvaluator(Graph& graph, std::vector<std::string> exempt)
      : Inspector(graph), exempt_(std::move(exempt)) {}

  /// Bound arrays must be wide.
  std::vector<NDArray> evaluate(const VariableList& results, const Bindings& bindings) override;
  std::vector<NDArray> evaluateSolver(const VariableList& results, const Bindings& bindings) override;
  bool skips(const Node& node) const override;

  /// Makes a node give in `nearby` what it gave in `atOrigin`, in each iteration. Skipped nodes do so anyway.
  void hold(const Node& node) { held_.insert(&node); }

  struct Outcome {
    std::vector<NDArray> values;
    std::size_t branches;  // a hash of all the Bool and integer values on the way
  };
  Outcome atOrigin(const VariableList& results, const Bindings& bindings);
  Outcome nearby(const VariableList& results, const Bindings& bindings);

  /// What the nodes of the graph, or of one run of a body, took and gave.
  struct Frame {
    Bindings bindings;
    Bindings arguments;
    std::unordered_set<const Node*> nodes;
  };

  /// Evaluates, and returns for each body some frames spread over its runs, at most `most` of them.
  std::vector<Frame> framesOf(const VariableList& results, const Bindings& bindings, std::size_t most);

  /// Whether an op has run in single precision since the last call, for lack of another kernel.
  bool takeRanNarrow() { return std::exchange(ranNarrow_, false); }
  std::set<std::string> narrowOps() const;

  /// About how many numbers have been read, written or multiplied since the last call.
  double takeWork() { return std::exchange(work_, 0); }

  /// From now on, users' ops are tried on outputs that hold different things, which must make no difference.
  void watchOutputs() { watchesOutputs_ = true; }
  const Node* firstWithUnsetOutput() const { return withUnsetOutput_; }

 private:
  enum class Mode { Plain, Origin, Nearby };

  struct Held {
    std::vector<std::vector<NDArray>> outputs;
    std::size_t next = 0;
  };

  struct Sampled {
    std::vector<Frame> frames;
    std::size_t runs = 0;
    std::size_t stride = 1;
  };

  Outcome outcomeIn(Mode mode, const VariableList& results, const Bindings& bindings);
  const Program& programOf(const VariableList& results, const Bindings& bindings);
  std::vector<NDArray> outputsOf(const Program& program, const Instruction& instruction,
                                 const std::vector<NDArray>& inputs);
  std::vector<NDArray> compute(const Program& program, const Instruction& instruction,
                               const std::vector<NDArray>& inputs);
  std::vector<NDArray> runUsersOp(const Program& program, const Instruction& instruction,
                                  const std::vector<NDArray>& inputs, bool wide, bool isFirstRun);
  void record(const Program& program, const Bindings& bindings, const std::vector<NDArray>& values);

  std::vector<std::string> exempt_;
  std::map<std::vector<std::int64_t>, Program>
      programs_;  // by the ids of the results and of the bound variables
  std::map<const Node*, bool> isNarrow_;
  std::unordered_set<const Node*> held_;
  std::map<const Node*, Held> heldOutputs_;
  std::map<std::size_t, Sampled> sampled_;  // by the id of the body's last node
  std::size_t mostFrames_ = 0;
  std::size_t branches_ = 0;
  Mode mode_ = Mode::Plain;
  bool ranNarrow_ = false;
  double work_ = 0;
  bool watchesOutputs_ = false;
  const Node* withUnsetOutput_ = nullptr;
};

}  // namespace dodiff::detail
