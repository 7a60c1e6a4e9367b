// The gradient of a gather is scatterAdd(zeros, indices, rows). Whoever can work on those rows alone never
// needs the array of zeros, which may be far larger.
#pragma once

#include <vector>

#include "autodiff/graph.hpp"

namespace dodiff::detail {

/// A node with the trait addsRowsToZeros.
class GradientRows {
 public:
  explicit GradientRows(const Node& node) : node_(&node) {}

  SDVariable zeros() const { return node_->op->arg(0); }
  SDVariable indices() const { return node_->op->arg(1); }
  SDVariable rows() const { return node_->op->arg(2); }
  int axis() const;

  /// Whether some of the rows may be zeros that only fill a fixed shape, at indices that were never read.
  bool isPadded() const;

  /// Adds the same op on other arguments.
  SDVariable addedTo(const SDVariable& x, const SDVariable& indices, const SDVariable& rows,
                     bool padded = false) const;

 private:
  const Node* node_;
};

/// The terms of a sum if all are such, and else none. Nodes before `firstNode` do not count.
std::vector<GradientRows> rowsOf(const SDVariable& gradient, std::size_t firstNode = 0);

/// Whether it is made by zerosLike.
bool isZeros(const SDVariable& x);

}  // namespace dodiff::detail
