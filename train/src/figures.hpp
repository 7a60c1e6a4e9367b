// The loss and the metrics of an epoch, from those of its batches.
//
// Most figures are means over the examples, so each batch counts by its examples. But a weighted mean, or a
// precision, is a ratio of two sums, and its batches count by their denominators. So a figure is taken apart
// into terms. The sums above and below each ratio are added up over the epoch, and divided at its end.
#pragma once

#include <cstdint>
#include <vector>

#include "dodiff/autodiff/plan.hpp"

namespace dodiff::detail {

/// What the batches so far add up to.
struct Totals {
  std::vector<double> sums = {};   // of each figure, times the batch's examples
  std::vector<double> terms = {};  // above and below each term; empty if a checkpoint did not have them
  std::int64_t examples = 0;
};

class Figures {
 public:
  Figures() = default;

  /// Adds the nodes of the terms. `feeds` are the placeholders that are the same in every batch.
  Figures(const SDVariables& figures, const Arrays& feeds);

  /// For a plan: the figures, and then the parts of their terms.
  const SDVariables& outputs() const { return outputs_; }

  Totals noTotals() const;
  void add(Totals& totals, const Plan& plan, std::int64_t examples) const;
  double valueOf(const Totals& totals, std::size_t figure) const;

 private:
  struct Term {
    std::size_t figure;
    int above, below;  // outputs; below is -1 for a plain mean
    bool areMeans;     // and so count by the batch's examples
  };

  std::size_t count_ = 0;
  SDVariables outputs_;
  std::vector<Term> terms_;  // of the figures that have a ratio
};

/// Of all its elements, which are real or Bool.
double meanOf(const NDArray& array);

}  // namespace dodiff::detail
