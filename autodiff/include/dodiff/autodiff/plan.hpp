#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dodiff/autodiff/plan_description.hpp"
#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff {

namespace detail {
class Executable;
class Graph;
}  // namespace detail

/// A new value for a var or a state. A run's updates take effect together, after every read, or not at all
/// if it throws.
struct Update {
  SDVariable variable;
  SDVariable value;
};

/// What the planner may do. Switching a pass off changes results by rounding at most.
struct Passes {
  bool fold = true;       // compute now what depends on constants and shapes alone
  bool merge = true;      // compute equal nodes once
  bool simplify = true;   // read through broadcasts, slices and transposes, and decide constant conditions
  bool fuse = true;       // run connected elementwise ops, copies and reductions together, a tile at a time
  bool hoist = true;      // lay out weights once, not in each run or in each step of a loop
  bool epilogues = true;  // run fused ops on each strip of a product or a convolution as it is made
  bool inPlace = true;    // write a result over an input that is no longer needed
  bool native =
      true;  // write machine code for small steps, their loops, and fused ops; the bits are the same
};

/// What SameDiff::compile is to make a plan for. It reads no feed's values.
struct PlanSpec {
  Arrays feeds = {};  // fixes the shapes; run() reads these very buffers
  SDVariables outputs = {};
  std::vector<Update> updates = {};
  /// In a training plan, dropout acts, and batch norm uses and tracks the batch's statistics. By default, a
  /// plan is one if an update writes a var.
  std::optional<bool> training = {};
  Passes passes = {};
};

/// A graph compiled for fixed shapes. It shares ownership of the graph's storage, so it may outlive the
/// SameDiff. One thread at a time may use a Plan.
class Plan {
 public:
  Plan(Plan&& other) noexcept;
  Plan& operator=(Plan&& other) noexcept;
  ~Plan();

  /// Computes the outputs and applies the updates. With built-in ops it allocates nothing. Throws if it
  /// would write a var that has been frozen since it was compiled.
  void run();

  /// Makes later runs read another array, of the same type and shape, for a placeholder.
  void bind(const std::string& placeHolder, const NDArray& array);

  /// Shares the plan's buffer, which stays the same and starts as zeros. Each run() overwrites it, even one
  /// that throws.
  NDArray output(int index) const;

  /// A plan with its own workspace, and the same variables and feeds. Plans that neither update nor track
  /// a variable may run concurrently, and then make different random draws.
  Plan clone() const;

  /// Its steps, and the memory that they take.
  PlanDescription describe() const;

  /// Runs it so many times, updates included, and times each step.
  PlanProfile profile(int runs = 20);

 private:
  friend SameDiff;
  friend detail::Access;

  Plan(std::shared_ptr<detail::Graph> graph, std::unique_ptr<detail::Executable> executable,
       SDVariable newest, std::vector<const detail::Variable*> written);
  detail::Executable& executable() const;
  detail::Executable& runnable() const;

  std::shared_ptr<detail::Graph> graph_;
  std::unique_ptr<detail::Executable> executable_;
  SDVariable newest_;  // of those that it computes, which a call that fails may take back
  std::vector<const detail::Variable*> written_;  // the vars
};

/// How evaluateReference runs the graph.
struct ReferenceOptions {
  bool training = false;  // as in PlanSpec, but nothing is tracked
};

/// Computes variables by each node's own forward, one at a time, with no passes: the slow
/// and simple evaluator that plans are held against. It changes no state, so random ops draw what they will
/// in the next run.
std::vector<NDArray> evaluateReference(const SDVariables& outputs, const Arrays& feeds = {},
                                       const ReferenceOptions& options = {});

}  // namespace dodiff
