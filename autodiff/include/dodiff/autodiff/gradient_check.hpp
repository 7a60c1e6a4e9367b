#pragma once

#include <cstdint>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/autodiff/report.hpp"

namespace dodiff {

/// What checkGradients is to check.
struct GradCheckOptions {
  int order = 1;                  // derivatives are checked up to this one, at most 8
  std::uint64_t seed = 0;         // of the upstream gradients and the directions
  bool training = false;          // check dropout and batch norm as they act in a training plan
  VariableChoice variables = {};  // by default, each floating or complex var and placeholder of y
  /// The names of ops and custom gradients whose rules are not meant to be true.
  std::vector<std::string> exempt = {};
};

/// One symbolic derivative beside its finite difference. Unless y is a real scalar and the order 1, both are
/// under random upstream gradients.
struct GradComparison {
  int order;
  std::string variable;
  std::optional<std::vector<std::int64_t>> index;  // none along a random direction
  bool imaginary;                                  // the part of a complex element that was moved
  double symbolic;
  double numerical;
  double error;  // their difference, over the larger
  double step;
  bool wrong;
};

/// A node of the graph, as its user knows it.
struct NodeOrigin {
  std::string opName;             // of a custom gradient, its name
  std::string variable;           // its first output
  std::source_location location;  // line 0 if that is not known
};

/// A check, as data.
struct GradCheckFindings {
  /// How many derivatives were compared, and how many of those disagree.
  std::int64_t checked = 0;
  std::int64_t wrong = 0;

  /// How many more were inconclusive: on a kink, a jump or a domain's edge; or lost in rounding.
  std::int64_t atKinks = 0;
  std::int64_t lostInRounding = 0;

  std::vector<GradComparison> worst;  // up to ten, the worst first
  std::optional<NodeOrigin> culprit;  // the first node whose own rule is wrong

  std::vector<std::string> skippedOps;  // straight-through or exempt
  std::vector<std::string> float32Ops;  // with no Float64 kernel, which widens the tolerance
};

/// It has passed if nothing is wrong, and more was checked than was lost in rounding. Printed, it is a short
/// table.
class GradCheckReport : public Report {
 public:
  explicit GradCheckReport(GradCheckFindings found);

  /// The opName of the first op whose rule is wrong; empty if none.
  std::string culprit() const { return findings_.culprit ? findings_.culprit->opName : std::string(); }

  const GradCheckFindings& findings() const { return findings_; }

 private:
  GradCheckFindings findings_;
};

/// Compares y's symbolic derivatives with finite differences, in double precision, on copies of the values.
/// Random draws and the model's own stopGradient values are held still. Leaves the graph as it was.
GradCheckReport checkGradients(const Argument& y, const Arrays& feeds = {},
                               const GradCheckOptions& options = {});

}  // namespace dodiff
