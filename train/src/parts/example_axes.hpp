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
#include <unordered_map>

#include "autodiff/region.hpp"

namespace dodiff::detail::parts {

struct Layout {
  static constexpr int none = -1;
  static constexpr int tangled = -2;  // as in [batch, batch] or [batch - 1]

  bool varies() const { return axis != none; }
  bool isInOrder() const { return repeats <= 1 && !isOffsets; }
  int rank() const { return types[0].shape.rank(); }

  std::array<TensorType, 2> types;  // for the two sizes of batch
  int axis = none;
  std::int64_t repeats = 1;  // how often the axis goes through the examples; 0 if any order would do
  bool isOffsets = false;    // its values are places in an array of the same examples
};
using Layouts = std::vector<Layout>;

/// How a node is computed for a batch that is in parts.
enum class Role {
  NoExamples,   // alike in a part and in the whole
  EachExample,  // on each part alone
  Sum,          // on each part, and then added up
  Mean,         // as a sum over a count
  Statistics,   // a batch norm's, from two sums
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

 private:
  Layouts outputsOf(const Node& node, const Layouts& inputs) const;
  Role roleOf(const Node& node, const Layouts& inputs, Layouts& outputs) const;
  bool suitsParts(const Node& holder, Layouts inputs) const;
  bool bodySuitsParts(const Node& holder, const Layouts& parameters) const;

  std::int64_t examples_;
  std::unordered_map<const Variable*, Layout> layouts_;
};

}  // namespace dodiff::detail::parts
