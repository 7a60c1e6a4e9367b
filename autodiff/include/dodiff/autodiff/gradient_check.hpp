#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "dodiff/autodiff/argument.hpp"

namespace dodiff {

struct GradCheckOptions {
  int order = 1;           // derivatives are checked up to this one
  std::uint64_t seed = 0;  // of the upstream gradients, and of the elements chosen from large inputs
  bool training = false;   // check dropout and batch norm as they act in a training plan
};

/// An element at which a symbolic derivative disagrees with finite differences.
struct GradMismatch {
  int order;
  std::string variable;
  std::vector<std::int64_t> index;
  bool imaginary;  // the part of a complex element that was moved
  double symbolic;
  double numerical;
};

class GradCheckReport {
 public:
  /// Whether nothing disagreed, and most comparisons were conclusive.
  bool passed() const { return checkedCount_ > inconclusiveCount_ && mismatches_.empty(); }

  /// The opName of the first op whose rule is wrong; empty if none.
  std::string culprit() const { return culprit_; }

  /// How many derivatives were compared.
  std::int64_t checkedCount() const { return checkedCount_; }

  /// How many more could not be, because rounding or a jump swamped their finite differences.
  std::int64_t inconclusiveCount() const { return inconclusiveCount_; }

  /// Those of the lowest order that has any.
  const std::vector<GradMismatch>& mismatches() const { return mismatches_; }

 private:
  friend GradCheckReport checkGradients(const Argument&, const Arrays&, const GradCheckOptions&);

  std::int64_t checkedCount_ = 0;
  std::int64_t inconclusiveCount_ = 0;
  std::vector<GradMismatch> mismatches_;
  std::string culprit_;
};

std::ostream& operator<<(std::ostream& stream, const GradCheckReport& report);

/// Compares y's symbolic derivatives with central differences, under random upstream gradients, for every
/// floating or complex var and placeholder that y depends on. Leaves the graph as it was.
GradCheckReport checkGradients(const Argument& y, const Arrays& feeds = {},
                               const GradCheckOptions& options = {});

}  // namespace dodiff
