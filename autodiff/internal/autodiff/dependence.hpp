// Which elements of a step's outputs depend on which of its inputs. A step that is data says that by itself.
// An opaque call may have a rule, in Kernel::dependence. For y = cumsum(x), of one axis:
//
//   for (std::int64_t i = 0; i < count; ++i) {
//     running = step.sets.join(running, step.of(0, i));
//     step.results[0][i] = running;
//   }
//
// Only the ops that gradients are linear in need one, since a pattern is traced through a derivative.
#pragma once

#include <memory>
#include <optional>

#include "dodiff/linalg/ndarray.hpp"

#include "autodiff/element_sets.hpp"
#include "linalg/array/shape_rules.hpp"

namespace dodiff::detail {

/// Int64 indices, of which each is its element of `first`, plus `stride` times a number below `count`.
struct Choices {
  NDArray first;
  std::int64_t stride, count;
};

/// What is known of an array before any run.
struct Traced {
  std::shared_ptr<const SetIds> sets = {};  // null if it depends on none of the elements that are traced
  std::optional<NDArray> value = {};        // if the graph alone fixes it
  std::optional<Choices> choices = {};
};

/// Gathers what goes into each element of an array, in any order.
class Links {
 public:
  void add(std::int64_t element, SetId set) {
    if (set != 0) links_.emplace_back(element, set);
  }

  /// For each of so many elements, the union.
  SetIds joined(ElementSets& sets, std::int64_t count) const;

 private:
  std::vector<std::pair<std::int64_t, SetId>> links_;
};

struct Dependence {
  SetId of(std::size_t input, std::int64_t element) const {
    return inputs[input].sets ? (*inputs[input].sets)[element] : 0;
  }
  std::span<const SetId> of(std::size_t input);

  /// The input's data, if that is known, and else null.
  const void* known(std::size_t input) const;

  /// The input's sets, joined along the middle of three axes.
  SetIds joinedAlong(std::size_t input, const AxisSplit& split);

  // Whole rules.

  void allOnAll();

  /// For a step whose first output is its first input, or a function of each element of that.
  void elementByElement();

  ElementSets& sets;
  std::vector<Traced> inputs;
  std::vector<Shape> inputShapes, outputShapes;
  std::vector<SetIds> results;  // empty sets to begin with
};

}  // namespace dodiff::detail
