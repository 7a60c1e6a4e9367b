// The loss and the metrics of an epoch, from those of its batches.
//
// Most figures are means over the examples, so each batch counts by its examples. But a weighted mean, or a
// precision, is a ratio of sums, and its batches count by their denominators. So a figure is taken apart into
// terms. For a term with a ratio, the sums in it are added up over the epoch, and the term is then computed
// from those.
#pragma once

#include <cstdint>
#include <vector>

#include "dodiff/autodiff/plan.hpp"

namespace dodiff::detail {

/// What the batches so far add up to.
struct Totals {
  std::vector<double> sums = {};   // of each figure, times the batch's examples
  std::vector<double> terms = {};  // of each part of a term; empty if a checkpoint did not have them
  std::int64_t examples = 0;
};

class Figures {
 public:
  /// A scalar that is computed from a batch's arrays.
  struct Part {
    SDVariable variable;
    bool isSum;  // else a mean
  };

  /// `feeds` are the placeholders that are the same in every batch.
  Figures(const SDVariables& figures, const Arrays& feeds);

  /// For a plan: the figures, and then the parts of their terms.
  const SDVariables& outputs() const { return outputs_; }

  Totals noTotals() const;
  void add(Totals& totals, const Plan& plan, std::int64_t examples) const;
  double valueOf(const Totals& totals, std::size_t figure) const;

 private:
  struct Term {
    std::size_t figure;
    SDVariable variable;
    double sign;
    std::size_t firstPart, endOfParts;
  };

  std::size_t count_;
  SDVariables outputs_;
  std::vector<Term> terms_;  // of the figures that have a ratio
  std::vector<Part> parts_;
};

/// Of all its elements, which are real or Bool.
double meanOf(const NDArray& array);

}  // namespace dodiff::detail
