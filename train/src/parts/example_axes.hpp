// Which axis of each variable holds the examples, and which nodes can be computed on some of them alone.
//
// The axes are found from shapes. Each op gives its output types for a batch, and again for one twice as
// large:
//
//   x                        [8, 5, 4]   [16, 5, 4]   axis 0
//   y = permute(x, 1, 0, 2)  [5, 8, 4]   [5, 16, 4]   axis 1
//   z = reshape(y, -1, 4)    [40, 4]     [80, 4]      axis 0, which goes through the examples five times
//   s = sum(z, 0)            [4]         [4]          none
//
// Shapes do not show that softmax works along an axis, so op_reach.cpp says that of each op.
#pragma once

#include <array>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "autodiff/region.hpp"

namespace dodiff::detail::parts {

/// How an axis goes through the examples, if others that came before it have been merged into it.
struct Order {
  static const Order any;  // of what is the same for all examples, or is random

  bool operator==(const Order&) const = default;

  std::int64_t repeats = 1;
  int openAxes = 0;  // among those others, whose sizes may be 1 in only some batches
};
inline constexpr Order Order::any = {0, 0};

struct Layout {
  static constexpr int none = -1;
  static constexpr int tangled = -2;  // as in [batch, batch] or [batch - 1]

  bool varies() const { return axis != none; }
  int rank() const { return types[0].shape.rank(); }

  /// Whether the parts' values, one after another, are the whole's.
  bool canJoin() const { return (order == Order() || order == Order::any) && !offsetsInto; }

  std::array<TensorType, 2> types;  // for the two sizes of batch
  int axis = none;
  Order order = {};
  std::optional<Order> offsetsInto =
      {};  // if its values are places in an array of the same part, in that order
};
using Layouts = std::vector<Layout>;

/// How a node is computed for a batch that is in parts.
enum class Role {
  NoExamples,   // alike in a part and in the whole
  EachExample,  // on each part alone
  Sum,          // on each part, and then added up
  Reduction,    // from sums and extremes over the parts: see reductions.hpp
  Whole,        // on all the examples, which must first be joined
};

/// Such a rule may read what the node itself takes only for its shape.
inline bool hasRuleOfItsOwn(const Node& node) { return node.traits.holdsRegion || !node.traits.builtIn; }

/// Whether to go back from a node through an argument.
inline bool mayNeed(const Node& node, std::size_t argument) {
  return needsArgument(node, argument) || hasRuleOfItsOwn(node);
}

class ExampleAxes {
 public:
  /// The first of the two batches has so many examples, and at least two.
  explicit ExampleAxes(std::int64_t examples) : examples_(examples) {}

  /// For a placeholder whose first axis holds the examples, and is fed a part like this one.
  void addData(const Variable* placeHolder, const NDArray& part);

  std::int64_t examples() const { return examples_; }

  void set(const Variable* variable, const Layout& layout) { layouts_.insert_or_assign(variable, layout); }

  /// One that has not been added has no examples.
  Layout of(const Variable* variable) const;

  /// Finds the layouts of its outputs. Throws if it takes only one size of batch.
  Role add(const Node& node);

  /// Whether a node that has been added draws random numbers for each example, or has a body that does.
  bool drawsForEach(const Node& node) const { return drawing_.contains(&node); }

 private:
  Layouts outputsOf(const Node& node, const Layouts& inputs) const;
  Role roleOf(const Node& node, const Layouts& inputs, Layouts& outputs);
  bool suitsParts(const Node& holder, Layouts inputs);
  bool bodySuitsParts(const Node& holder, const Layouts& parameters);

  std::int64_t examples_;
  std::unordered_map<const Variable*, Layout> layouts_;
  std::unordered_set<const Node*> drawing_;
  bool drawsForAll_ = false;  // some node draws numbers that belong to no example
};

}  // namespace dodiff::detail::parts
