#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

#include "dodiff/autodiff/argument.hpp"
#include "dodiff/autodiff/report.hpp"

namespace dodiff {

/// What is to be checked, and how sharply. `order`, `training`, `variables` and `exempt` are for graphs
/// alone.
struct GradCheckOptions {
  int order = 1;                  // derivatives are checked up to this one, at most 8
  std::uint64_t seed = 0;         // of the upstream gradients and the directions
  bool training = false;          // check dropout and batch norm as they act in a training plan
  VariableChoice variables = {};  // by default, each floating or complex var and placeholder of y
  /// The names of ops and custom gradients whose rules are not meant to be true.
  std::vector<std::string> exempt = {};
  /// The relative error that a right derivative may have: by default 1e-6, or 1e-3 with an op that runs in
  /// Float32.
  std::optional<double> tolerance = {};
  /// Moves each input alone, however long that takes. By default large or costly ones move along random
  /// directions.
  bool everyElement = false;
};

/// One symbolic derivative beside its finite difference. In a graph, both are under random upstream gradients
/// unless y is a real scalar and the order 1, or `output` is given.
struct GradComparison {
  int order;
  std::string variable;                            // of a plain function, "gradient" or "jacobian"
  std::optional<std::vector<std::int64_t>> index;  // none along a random direction
  bool imaginary;                                  // the part of a complex element that was moved
  double symbolic;
  double numerical;
  double error;  // their difference, over the larger
  double step;
  bool wrong;
  double uncertainty = 0;   // how far `numerical` may be from the true derivative
  std::string output = {};  // such as "y[1]", if the derivative is of that one of several outputs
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
  std::optional<GradComparison> firstAtKink;

  /// Of those compared, how many were along random directions, and how many were too small beside others for
  /// their own digits to show.
  std::int64_t alongDirections = 0;
  std::int64_t tooSmall = 0;

  /// Why the check cannot pass even if nothing is wrong: each says what was left without a verdict.
  std::vector<std::string> gaps;

  std::vector<GradComparison> worst;  // up to ten, the worst first
  std::string pattern;  // what the wrong derivatives have in common; if there is a culprit, its own
  std::optional<NodeOrigin> culprit;  // the first node whose own rule is wrong

  /// The first node whose `forward` reads its output before it has set it, or leaves a part unset.
  std::optional<NodeOrigin> unsetOutput;

  std::int64_t calls = 0;  // of a plain function

  std::vector<std::string> skippedOps;  // straight-through or exempt
  std::vector<std::string> float32Ops;  // with no Float64 kernel, which widens the tolerance
};

/// It has passed if something was checked, nothing is wrong and there are no gaps. Printed, it is a short
/// table.
class GradCheckReport : public Report {
 public:
  explicit GradCheckReport(GradCheckFindings found);

  /// The opName of the first op whose kernel or rule is wrong; empty if none.
  std::string culprit() const;

  const GradCheckFindings& findings() const { return findings_; }

 private:
  GradCheckFindings findings_;
};

/// Compares y's symbolic derivatives with finite differences, in double precision, on copies of the values.
/// Random draws and the model's own stopGradient values are held still. Leaves the graph as it was.
GradCheckReport checkGradients(const Argument& y, const Arrays& feeds = {},
                               const GradCheckOptions& options = {});

/// Plain functions of numbers. Outside its domain, one may return NaN or throw.
using ScalarFunction = std::function<double(const std::vector<double>&)>;
using VectorFunction = std::function<std::vector<double>(const std::vector<double>&)>;

/// Compares a gradient that was written by hand with finite differences of f. A finding's index is {input}.
GradCheckReport checkGradients(const ScalarFunction& f, const VectorFunction& gradient,
                               const std::vector<double>& at, const GradCheckOptions& options = {},
                               std::source_location location = std::source_location::current());

/// `jacobian` gives [outputs, inputs], row by row. A finding's index is {row, column}. To check a Hessian,
/// pass the gradient as f.
GradCheckReport checkJacobian(const VectorFunction& f, const VectorFunction& jacobian,
                              const std::vector<double>& at, const GradCheckOptions& options = {},
                              std::source_location location = std::source_location::current());

}  // namespace dodiff
