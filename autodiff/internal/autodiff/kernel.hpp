// What a built-in op offers the planner: its traits, and a kernel prepared for fixed shapes.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "dodiff/autodiff/plan.hpp"

namespace dodiff {
struct PlanStep;
}

namespace dodiff::detail {

struct CCode;
struct Dependence;
struct ProductSpec;
class ScalarTiles;
struct Step;
struct TileSpec;

/// A set of places among an op's arguments or outputs.
class ArgSet {
 public:
  static ArgSet only(std::size_t index) {
    ArgSet set;
    set.add(index);
    return set;
  }

  bool operator==(const ArgSet&) const = default;

  bool has(std::size_t index) const { return index < flags_.size() && flags_[index] != 0; }
  bool empty() const { return flags_.empty(); }

  void add(std::size_t index) {
    if (index >= flags_.size()) flags_.resize(index + 1);
    flags_[index] = 1;
  }

  ArgSet operator&(const ArgSet& other) const {
    ArgSet both;
    for (std::size_t i = 0; i < flags_.size(); ++i) {
      if (has(i) && other.has(i)) both.add(i);
    }
    return both;
  }

  void remove(std::size_t index) {
    if (has(index)) flags_[index] = 0;
    flags_.resize(flags_.find_last_of(char{1}) + 1);
  }

 private:
  std::string flags_;  // unlike a vector, a short one does not allocate
};

/// Where an op has an infinite derivative at a finite value, as sqrt has at 0. See sweep/chance_zeros.hpp.
struct Singularity {
  bool operator==(const Singularity&) const = default;

  int order = 0;           // of the lowest derivative that can be infinite; 0 if none can
  std::size_t output = 0;  // the one to which `gap` applies
  /// Adds a variable in that output's shape, which is 0 at the singular points. By default the output itself.
  SDVariable (*gap)(const DifferentialFunction& op) = nullptr;
};

struct OpTraits {
  bool operator==(const OpTraits&) const = default;

  /// It goes by the name that its user gave, but has a trait that no user's op can.
  bool isCustomGradient() const { return !builtIn && !bypassed.empty(); }

  /// A call, a cond or a loop. A trial and a solver hold regions too, but their rules go past those.
  bool isControlFlow() const { return holdsRegion && bypassed.empty(); }

  bool pure = true;     // the outputs depend on the inputs alone, so the op may be folded
  bool builtIn = true;  // else a user wrote its kernel or its rule
  bool stopsGradient = false;
  bool holdsRegion = false;
  bool solves = false;          // see solver_node.hpp
  bool hasOwnTangents = false;  // see RegionOp::ownTangents
  bool tracksState = false;     // a training plan writes the second output to the second argument
  bool gatesTraining = false;   // see trainingGate
  bool isTransient = false;     // it means nothing after one call of fit, so a file has placeholders for it
  bool hasFreePhase = false;  // its rule holds only for a loss that does not depend on the phase of an output
  ArgSet shapeOnly = {};      // arguments whose values are not read, and arrive as arrays with no data
  ArgSet bypassed = {};       // arguments computed from the others, which the rule goes straight back to
  ArgSet flat = {};     // arguments that pass through something with no slope, such as a sign or a comparison
  bool costly = false;  // so a loop stores its output for the gradient, which would else compute it again
  bool givesImages = false;      // with their channels last, which is how the next such op will want them
  bool selects = false;          // each element of an output is one of the first argument's, in gradients too
  bool adds = false;             // it gives the sum of its two arguments
  bool addsRowsToZeros = false;  // see gradient_rows.hpp
  ArgSet pinned = {};            // these two are a Premise's
  bool readsConstants = false;

  Singularity singularity = {};

  int depth = 0;  // of the regions in it, its own included
  /// If given, adds what sums the op's outputs over the steps of a loop, from all the steps' arguments.
  SDVariable (*totalOverSteps)(const DifferentialFunction& op, const SDVariables& stacks) = nullptr;
  /// If given, says how many of the op's first outputs are those of another op, if both get the same values.
  std::size_t (*outputsSharedWith)(const DifferentialFunction& op,
                                   const DifferentialFunction& other) = nullptr;
};

struct KernelRequest {
  std::span<const TensorType> inputs;
  std::span<const TensorType> outputs;
  std::span<const NDArray* const> constants;  // an input's value if it is known now, else null
  ArgSet unusedOutputs = {};
  Passes passes = {};
  ScalarTiles* scalarTiles = nullptr;  // if given, where equal ops on scalars find their one spec
};

/// The memory of one step. None of it need be aligned beyond its element type.
struct Buffers {
  template <class T>
  const T* input(int index) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <class T>
  T* output(int index = 0) const {
    return static_cast<T*>(outputs[index]);
  }

  const void* const* inputs;
  void* const* outputs;
  void* scratch;
  PlanStep* profile = nullptr;  // while the steps of its bodies are being timed
};

/// What one step does: either data that any back end can read, or an opaque call of the host.
struct Kernel {
  /// The kernel of an op whose one output has the same bytes as its first input. It takes no step.
  static Kernel view() { return {}; }
  bool isView() const { return !run && !tiles && !product && !step; }

  bool mayOverwrite(std::size_t output, std::size_t input) const {
    return output < inPlace.size() && inPlace[output].has(input);
  }

  /// The call, and what it needs. A back end fills these in for a kernel that is data.
  /// It is reentrant, since a plan's clones share it, and free of allocation.
  std::function<void(const Buffers&)> run = {};
  std::size_t scratchBytes = 0;
  std::size_t keptBytes = 0;         // of large tables that the call holds
  std::vector<ArgSet> inPlace = {};  // for each output, the inputs whose buffer it may take
  bool canFail = false;              // run may throw, so it goes before any write to a variable
  bool skipsUnusedOutputs = false;   // so they are given no memory

  /// A copy has nothing to do for what lies in its place already. The one output may be the start of the one
  /// input, if that is `inPlace`. Or some inputs may be made inside the first output, at these offsets.
  bool keepsStart = false;
  std::vector<std::pair<std::size_t, std::size_t>> inputsInside = {};

  /// For an opaque call: which elements of its outputs depend on which of its inputs. By default, all on all.
  std::function<void(Dependence&)> dependence = {};

  /// For an opaque call: the same work as C source. Without it, exportC refuses the op.
  std::function<CCode()> inC = {};

  /// For one that gives offsets: each is what index 0 gives, plus the first number times an index in its
  /// first input, which is below the second.
  std::optional<std::pair<std::int64_t, std::int64_t>> scalesIndices = {};

  /// The data. A kernel with both `tiles` and a `step` does the same by either: the first can be fused, and
  /// the second is quicker alone.
  std::shared_ptr<const TileSpec> tiles = {};
  std::shared_ptr<ProductSpec> product = {};
  std::shared_ptr<Step> step = {};
};

}  // namespace dodiff::detail
