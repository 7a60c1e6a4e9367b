// Turning judged derivatives into findings, for graphs and plain functions alike.
#pragma once

#include "dodiff/autodiff/gradient_check.hpp"

#include "checker/survey.hpp"

namespace dodiff::detail {

/// Throws if the options' tolerance makes no sense.
double toleranceOf(const GradCheckOptions& options, double byDefault);

/// An entry's numbers, divided by the weight that its output had. The caller says where it is.
GradComparison comparisonOf(const Entry& entry, double weight = 1);

/// Such as "w[80, 29]".
std::string placeOf(const GradComparison& comparison);

/// The gap that derivatives leave which could be neither confirmed nor refuted.
std::string gapOfLost(const GradComparison& first, std::int64_t count);

class Tally {
 public:
  void add(const GradComparison& comparison, Verdict verdict);

  bool sharesFactor() const { return sharesFactor_; }

  /// Without gaps. The pattern is a sign or a factor that all wrong derivatives share.
  GradCheckFindings findings() const;

 private:
  GradCheckFindings found_;
  std::optional<GradComparison> firstWrong_;
  bool sharesFactor_ = true;
};

}  // namespace dodiff::detail
