#pragma once

#include <memory>
#include <vector>

#include "planner/routine.hpp"

namespace dodiff::detail {

/// A routine with a frame of its own, and arrays for its feeds and outputs.
class Executable {
 public:
  explicit Executable(std::shared_ptr<const Routine> routine);
  explicit Executable(Program program) : Executable(std::make_shared<const Routine>(std::move(program))) {}
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable() = default;

  /// Another with the same feeds.
  std::unique_ptr<Executable> clone() const;

  /// Whether the bindings have each feed, in the type and shape that it was compiled for.
  bool accepts(const Bindings& bindings) const;

  /// Ignores a variable that the program does not need. Throws on another type or shape.
  void bind(const Variable& placeHolder, const NDArray& array);
  void bind(const Bindings& bindings);

  /// Lets go of the feeds' arrays. They must be bound again before a run.
  void unbind();

  void run(Instants* instants = nullptr);

  const Routine& routine() const { return *routine_; }

  /// These share the frame.
  const std::vector<NDArray>& outputs() const { return outputs_; }

 private:
  struct Bound {
    NDArray array;
    NDArray staging;  // what the steps read instead, if the array lies in the frame
    bool staged = false;
  };

  void bind(std::size_t feed, const NDArray& array);

  std::shared_ptr<const Routine> routine_;
  std::shared_ptr<void> frame_;
  std::vector<Bound> bound_;  // by feed
  std::vector<NDArray> outputs_;
};

}  // namespace dodiff::detail
