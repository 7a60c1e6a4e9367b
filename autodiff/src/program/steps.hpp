// All the steps that are neither a tile program, a plain product nor a call of the host, as data.
#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>
#include <string_view>
#include <variant>

#include "autodiff/program/array_steps.hpp"
#include "linalg/product/matrix_product.hpp"
#include "linalg/tiles/tile_spec.hpp"
#include "program/program.hpp"

namespace dodiff::detail {

/// Copies all of its input.
struct MoveStep {
  std::size_t bytes;
};

/// Lays out a product's second factor as the back end wants it.
struct PackStep {
  ProductSpec product;
};

/// What a graph's plans have made of its weights, and share.
struct KeptArray {
  NDArray array;
  std::atomic<std::uint64_t> stamp = 0;  // 1 more than the sum of their versions when it was made
  std::mutex mutex = {};
};

/// Has no inputs, and gives a kept array. It makes that only if a variable among the sources has changed.
struct KeptStep {
  Program program;  // whose one update writes the array
  VariableList sources;
  std::shared_ptr<KeptArray> kept;
};

/// Something that makes a matrix from two inputs, and a tile program that reads that by rows. Images have a
/// row for each pixel. The step's inputs are the tile program's, with two changes: the maker's first is at
/// `input`, where the matrix was, and its second is added at `lastInput`.
struct EpilogueStep {
  const ProductSpec* product() const { return std::get_if<ProductSpec>(&maker); }

  std::variant<ProductSpec, ConvolutionStep, PoolingStep> maker;
  TensorType made;
  TileSpec tiles;
  std::size_t input;
  std::size_t lastInput;
  bool updates;  // some outputs are new values for variables
  std::int64_t elementCost =
      0;  // of the tile program, for each element of the matrix, as the back end counts
  std::optional<std::size_t> madeOutput = {};  // if others read the matrix too
};

// The steps below run bodies. Their first inputs are the bodies' parameters.

/// Runs its one body, or else the first if its last input is true and the second if not.
struct BranchStep {
  std::vector<std::size_t> outputs;  // of the bodies' results
};

/// Runs its second body for as long as its first gives true. Its outputs are the state, and then the count of
/// trips.
struct WhileStep {
  std::vector<std::size_t> stateBytes;
  std::optional<std::int64_t> mostTrips;  // needing more throws
};

/// Runs its body for each row of the sequences. The body's results are the next carries, and then the stacks'
/// rows.
struct ScanStep {
  /// An input or an output with a row for each step.
  struct Rows {
    std::size_t index, bytes;
    std::size_t padding = 0;  // the bytes that an input's last row lacks, which count as zeros
  };

  struct Carry {
    std::size_t index, bytes;
    bool isOutput;
    std::optional<Rows> history;  // of what each step took

    /// If given, its next value is what that carry was, and the body has no result for it. Only the CPU's
    /// back end sets this, for itself.
    std::optional<std::size_t> follows = {};
  };

  std::int64_t length;
  bool reverse;
  bool hasTrips;  // its last input is how many of the steps run
  std::size_t firstCapture;
  std::vector<Carry> carries = {};
  std::vector<Rows> sequences = {};
  std::vector<Rows> stacks = {};
  ArgSet unreadAfterTrips = {};  // outputs whose rows after the last trip need not be zeros

  /// If more than 1, the body is for one of so many equal parts of a batch, each of which goes through all
  /// the steps by itself. Only the CPU's back end sets these, for itself.
  std::int64_t parts = 1;
  std::vector<std::size_t> partBytes = {};  // by parameter; 0 if all parts read the whole
};

/// Runs its body on each of some equal parts of a batch. Each output has the parts' results one after
/// another. The body has no parameters: its feeds are the inputs, in order. Only the CPU's back end makes
/// this, for itself.
struct PartsStep {
  std::int64_t parts;
  std::vector<std::size_t> inputBytes;  // of a part; 0 if all parts read the whole
  std::vector<std::size_t> outputBytes;
};

/// See regions/trial.hpp. Its first parameters are the nudges' gaps, and its further inputs the first
/// results.
struct TrialStep {
  std::vector<const Node*> nudges;
  std::vector<TensorType> inputs;
  std::vector<std::optional<std::size_t>> trips;  // for each gap, the input that says how many rows count
};

struct Body {
  std::string_view role;  // such as "condition"
  VariableList parameters;
  Program program;
};

/// An output that is an input but for a few elements, and so had best be made in that input's memory.
struct Edit {
  std::size_t output, input;
};

inline bool isEdited(std::span<const Edit> edits, std::size_t input) {
  return std::ranges::count(edits, input, &Edit::input) != 0;
}

struct Step {
  using Work = std::variant<ArrayStep, MoveStep, PackStep, KeptStep, EpilogueStep, BranchStep, WhileStep,
                            ScanStep, PartsStep, TrialStep>;

  Work work;
  std::vector<Body> bodies = {};

  /// Set by planEdits. A step with bodies copies each such input to its output, unless that is where it is.
  /// Its bodies then find their parameter there, and leave their result there.
  std::vector<Edit> edits = {};
};

std::shared_ptr<Step> stepOf(Step::Work work, std::vector<Body> bodies = {});

/// The kernel's step if it is of this kind, and else null.
template <class Work>
Work* workOf(const Kernel& kernel) {
  return kernel.step ? std::get_if<Work>(&kernel.step->work) : nullptr;
}

/// The same for one of the kinds of ArrayStep.
template <class Work>
Work* arrayWorkOf(const Kernel& kernel) {
  return std::get_if<Work>(workOf<ArrayStep>(kernel));
}

}  // namespace dodiff::detail
