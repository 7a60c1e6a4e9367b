// A batch that is computed in parts, one after another or on several ranks, to the result of computing it
// whole.
//
// The parts give *totals*: sums over the examples, such as a loss or a gradient, and whatever else needs all
// of them. Another plan then takes those totals in place of the batch. It is the same on every rank.
#pragma once

#include <deque>

#include "batches/batch_loader.hpp"
#include "batches/batch_plans.hpp"
#include "parts/rounds.hpp"
#include "parts/two_sides.hpp"

namespace dodiff::detail::parts {

class SplitStep {
 public:
  /// Adds nodes, so the graph must be locked. `sample` is a part of a batch of about so many examples.
  /// `ranks` may be null.
  SplitStep(SameDiff& sd, const BatchSpec& spec, const Arrays& sample, std::int64_t examples, Ranks* ranks,
            bool hasOnePart);

  // Those of the spec, computed from the totals.

  const SDVariables& figures() const { return whole_.figures; }
  const SDVariables& gradients() const { return gradients_; }
  const std::vector<Update>& updates() const { return whole_.updates; }

  /// Feeds for those, which are valid until the next call.
  const Arrays& totalsOf(BatchLoader& batch);

  /// Lets the next batch draw other random numbers.
  void countRun() const;

  /// Computes the last batch's parts again, and changes nothing. If one throws on any rank, all throw the
  /// error that came first.
  void repeat(BatchLoader& batch);

 private:
  Rounds roundsOf(const BatchSpec& spec, bool hasOnePart);
  void run(BatchPlans& plans, BatchLoader& batch, std::size_t part);

  Graph& graph_;
  Ranks* ranks_;
  PartLeaves leaves_;
  WholeSide whole_;
  SDVariables gradients_;
  Rounds rounds_;
  std::deque<BatchPlans> roundPlans_;
  std::optional<BatchPlans> onePlan_;
  std::int64_t key_ = 0;
  Arrays totals_;
};

}  // namespace dodiff::detail::parts
