// What runs programs. The passes know a back end by this interface alone.
#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "dodiff/autodiff/plan_description.hpp"

#include "program/program.hpp"

namespace dodiff::detail {

struct EpilogueStep;

using Instants = std::vector<std::chrono::steady_clock::time_point>;

/// What a run is to note of its times.
struct Timing {
  Instants instants = {};  // each step's start, and the last one's end
  PlanStep* steps =
      nullptr;  // if given, those of the description, to take their calls and times, in bodies too
};

/// A program that is ready to run, once it has a frame: the memory that a run works in.
class Executable {
 public:
  Executable() = default;
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  virtual std::size_t frameBytes() const = 0;

  /// About how much memory it holds beside its frame, and beside what it shares with the graph or other
  /// plans.
  virtual std::size_t ownBytes() const = 0;

  /// Takes memory of that size, from `allocateFrame`. Its feeds must then be bound, and its outputs are
  /// unset.
  virtual void occupy(std::shared_ptr<void> frame) = 0;

  /// Gives it a frame of its own, in which its outputs are zeros.
  virtual void allocate() = 0;

  /// Another with the same feeds, and a frame of its own.
  virtual std::unique_ptr<Executable> clone() const = 0;

  /// Whether the bindings have each feed, in the type and shape that it was compiled for.
  virtual bool accepts(const Bindings& bindings) const = 0;

  /// Ignores a variable that the program does not need. Throws on another type or shape.
  virtual void bind(const Variable& placeHolder, const NDArray& array) = 0;
  virtual void bind(const Bindings& bindings) = 0;

  /// Lets go of the feeds' arrays. They must be bound again before a run.
  virtual void unbind() = 0;

  virtual void run(Timing* timing) = 0;

  /// Each run writes these anew.
  virtual const std::vector<NDArray>& outputs() const = 0;

  /// The graph must be locked.
  virtual PlanDescription describe() const = 0;
};

std::shared_ptr<void> allocateFrame(std::size_t bytes);

class BackEnd {
 public:
  BackEnd() = default;
  BackEnd(const BackEnd&) = delete;
  BackEnd& operator=(const BackEnd&) = delete;

  /// How many elements a PackStep makes of the product's second factor; 0 if it would gain nothing.
  virtual std::int64_t packedSize(const ProductSpec& product) const = 0;

  /// If it takes the step, the step's `elementCost`.
  virtual std::optional<std::int64_t> epilogueCost(const EpilogueStep& step) const = 0;

  /// Whether it takes a KeptStep.
  virtual bool keepsArrays() const = 0;

  /// Whether it wants ops on single numbers joined into tile programs.
  virtual bool fusesScalars() const = 0;

  /// The program has been through the passes. Its graph must be locked now, and must outlive the result.
  virtual std::unique_ptr<Executable> load(Program program) const = 0;

 protected:
  ~BackEnd() = default;  // trivial, so that a back end outlasts every static object
};

}  // namespace dodiff::detail
