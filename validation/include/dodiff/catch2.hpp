// Matchers for Catch2, version 2 or 3. This header includes Catch2's, unless you have already.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#if defined(CATCH_TEST_MACROS_HPP_INCLUDED) || \
    (!defined(TWOBLUECUBES_SINGLE_INCLUDE_CATCH_HPP_INCLUDED) && __has_include(<catch2/catch_test_macros.hpp>))
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers.hpp>
#elif !defined(TWOBLUECUBES_SINGLE_INCLUDE_CATCH_HPP_INCLUDED)
#include <catch2/catch.hpp>
#endif

#include "dodiff/dodiff.hpp"

namespace dodiff {

namespace detail::matchers {

// MatcherBase is in the first namespace in version 2, and in the second in version 3.
using namespace Catch;
using namespace Catch::Matchers;

template <class Subject>
class Matcher : public MatcherBase<Subject> {
 public:
  bool match(const Subject& subject) const final {
    const Report report = check_(subject);
    outcome_ = report.text();
    return report.passed();
  }

  std::string describe() const final { return claim_ + ": " + outcome_; }

 protected:
  using Check = std::function<Report(const Subject&)>;

  Matcher(std::string claim, Check check) : claim_(std::move(claim)), check_(std::move(check)) {}

 private:
  std::string claim_;
  Check check_;
  mutable std::string outcome_;
};

}  // namespace detail::matchers

/// `REQUIRE_THAT(y, HasCorrectGradients(feeds, {.order = 2}))`: checkGradients passes.
class HasCorrectGradients final : public detail::matchers::Matcher<SDVariable> {
 public:
  explicit HasCorrectGradients(const Arrays& feeds = {}, const GradCheckOptions& options = {},
                               std::source_location location = std::source_location::current())
      : Matcher("has correct gradients",
                [=](const SDVariable& y) { return checkGradients({y, location}, feeds, options); }) {}
};

/// `REQUIRE_THAT(gradient, IsGradientOf(f, {1, 2}))`: checkGradients passes.
class IsGradientOf final : public detail::matchers::Matcher<VectorFunction> {
 public:
  IsGradientOf(const ScalarFunction& f, const std::vector<double>& at, const GradCheckOptions& options = {},
               std::source_location location = std::source_location::current())
      : Matcher("is the function's gradient", [=](const VectorFunction& gradient) {
          return checkGradients(f, gradient, at, options, location);
        }) {}
};

/// `REQUIRE_THAT(jacobian, IsJacobianOf(f, {1, 2}))`: checkJacobian passes.
class IsJacobianOf final : public detail::matchers::Matcher<VectorFunction> {
 public:
  IsJacobianOf(const VectorFunction& f, const std::vector<double>& at, const GradCheckOptions& options = {},
               std::source_location location = std::source_location::current())
      : Matcher("is the function's Jacobian", [=](const VectorFunction& jacobian) {
          return checkJacobian(f, jacobian, at, options, location);
        }) {}
};

/// `REQUIRE_THAT(y.eval(), IsCloseTo(expected))`: allClose passes.
class IsCloseTo final : public detail::matchers::Matcher<NDArray> {
 public:
  explicit IsCloseTo(const NDArray& expected, const Tolerance& tolerance = {})
      : Matcher("is close to the expected array",
                [=](const NDArray& actual) { return allClose(actual, expected, tolerance); }) {}
};

}  // namespace dodiff
