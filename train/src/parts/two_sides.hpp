// Rewriting a batch's computation so that it runs on one part at a time. Each variable gets an image on the
// side of a part, on that of the whole batch, or both, and crossings lead between the sides:
//
//   e = square(x w - y)     e' = square(x w - y)                       in each part
//   loss = sqrt(mean(e))    loss' = sqrt(Sum(sum(e')) / Sum(count))    in the whole
//
// The gradient of loss' in w is then one part's share of that of the loss.
#pragma once

#include "dodiff/autodiff/plan.hpp"

#include "parts/crossings.hpp"

namespace dodiff::detail::parts {

/// What one batch is to give.
struct BatchSpec {
  SDVariables figures;  // scalars, of which the first is the loss
  Arrays feeds;         // the same in every batch
  bool training = false;
  SDVariables trained = {};
  std::vector<Update> updates = {};
  bool isLazy = false;
};

struct WholeSide {
  SDVariables figures;
  std::vector<Update> updates;  // the spec's, and then those of running statistics
  bool draws = false;
};

/// `sample` is one part of a batch, which has about so many examples.
WholeSide separated(const BatchSpec& spec, const Arrays& sample, std::int64_t examples,
                    const PartLeaves& leaves);

}  // namespace dodiff::detail::parts
