// What a built-in op offers the planner: its traits, and a kernel prepared for fixed shapes.
#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "dodiff/autodiff/sd_variable.hpp"

namespace dodiff::detail {

/// A set of an op's arguments, among the first 32.
struct ArgSet {
  static constexpr ArgSet only(std::size_t index) { return {1U << index}; }
  constexpr bool has(std::size_t index) const { return index < 32 && (bits >> index & 1U) != 0; }
  constexpr void add(std::size_t index) { bits |= 1U << index; }

  unsigned bits = 0;
};

struct OpTraits {
  bool pure = true;  // the outputs depend on the inputs alone, so the op may be folded
  bool stopsGradient = false;
  ArgSet shapeOnly = {};  // arguments whose values are not read, and arrive as arrays with no data
};

struct KernelRequest {
  std::span<const TensorType> inputs;
  std::span<const TensorType> outputs;
  std::span<const NDArray* const> constants;  // an input's value if it is known now, else null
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
};

struct Kernel {
  /// The kernel of an op whose one output has the same bytes as its first input. It takes no step.
  static Kernel view() { return {}; }
  bool isView() const { return !run; }

  /// Reentrant, since a plan's clones share it, and free of allocation.
  std::function<void(const Buffers&)> run = {};
  std::size_t scratchBytes = 0;
  ArgSet inPlace = {};   // the inputs whose buffer the first output may take
  bool canFail = false;  // run may throw, so it goes before any write to a variable
};

}  // namespace dodiff::detail
