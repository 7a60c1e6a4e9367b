#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dodiff/autodiff/gradient_check.hpp"
#include "dodiff/autodiff/op_registry.hpp"
#include "dodiff/validation/all_close.hpp"

namespace dodiff {

/// All the usual tests of a result, as in SameDiff's OpValidation:
///
///   REQUIRE(TestCase(y).feed("x", x).expected(values).gradientCheck({.order = 2}).run());
///
/// It holds y, and all that is expected, as two runs of a plan compute them against the reference evaluator.
/// If y is floating or complex, it does the same for its gradients, and checks those. Saved and loaded, the
/// graph must give the same bits.
class TestCase {
 public:
  explicit TestCase(const Argument& y);

  /// Adds to the feeds of every check.
  TestCase& feed(const std::string& placeHolder, const NDArray& array);
  TestCase& feeds(const Arrays& arrays);

  /// The value of y, or of any variable.
  TestCase& expected(const NDArray& value, const Tolerance& tolerance = {});
  TestCase& expected(const SDVariable& variable, const NDArray& value, const Tolerance& tolerance = {});

  /// The value of grad(y, x).
  TestCase& expectedGradient(const SDVariable& x, const NDArray& value, const Tolerance& tolerance = {});

  /// Replaces the default options of checkGradients.
  TestCase& gradientCheck(const GradCheckOptions& options);

  /// Computes no gradients but the expected ones.
  TestCase& noGradientCheck();

  /// Runs everything as in a training plan.
  TestCase& training();

  /// The factories of your own ops. Without them, a graph that has such ops is not saved and loaded.
  TestCase& ownOps(const OpRegistry& registry);

  /// Lists all that failed. Leaves the graph and its states as they were.
  [[nodiscard]] Report run() const;

 private:
  struct Expectation {
    SDVariable variable;
    bool ofGradient;
    NDArray value;
    Tolerance tolerance;
  };

  std::vector<std::string> failuresOfValues() const;

  Argument y_;
  Arrays feeds_;
  std::vector<Expectation> expectations_;
  std::optional<GradCheckOptions> gradientCheck_;
  bool training_ = false;
  std::optional<OpRegistry> ownOps_;
};

}  // namespace dodiff
