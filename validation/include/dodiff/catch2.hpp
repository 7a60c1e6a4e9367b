// Matchers for Catch2, version 2 or 3. This header includes Catch2's, unless you have already.
#pragma once

#include <string>
#include <utility>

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
    const Report report = check(subject);
    outcome_ = report.text();
    return report.passed();
  }

  std::string describe() const final { return claim_ + ": " + outcome_; }

 protected:
  explicit Matcher(std::string claim) : claim_(std::move(claim)) {}

 private:
  virtual Report check(const Subject& subject) const = 0;

  std::string claim_;
  mutable std::string outcome_;
};

}  // namespace detail::matchers

/// `REQUIRE_THAT(y, HasCorrectGradients(feeds, {.order = 2}))`: checkGradients passes.
class HasCorrectGradients final : public detail::matchers::Matcher<SDVariable> {
 public:
  explicit HasCorrectGradients(Arrays feeds = {}, GradCheckOptions options = {},
                               std::source_location location = std::source_location::current())
      : Matcher("has correct gradients"),
        feeds_(std::move(feeds)),
        options_(std::move(options)),
        location_(location) {}

 private:
  Report check(const SDVariable& y) const override {
    const GradCheckReport report = checkGradients({y, location_}, feeds_, options_);
    return {report.passed(), report.text()};
  }

  Arrays feeds_;
  GradCheckOptions options_;
  std::source_location location_;
};

/// `REQUIRE_THAT(y.eval(), IsCloseTo(expected))`: allClose passes.
class IsCloseTo final : public detail::matchers::Matcher<NDArray> {
 public:
  explicit IsCloseTo(const NDArray& expected, const Tolerance& tolerance = {})
      : Matcher("is close to the expected array"), expected_(expected), tolerance_(tolerance) {}

 private:
  Report check(const NDArray& actual) const override { return allClose(actual, expected_, tolerance_); }

  NDArray expected_;
  Tolerance tolerance_;
};

}  // namespace dodiff
