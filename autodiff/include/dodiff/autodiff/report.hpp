#pragma once

#include <iosfwd>
#include <string>
#include <utility>

namespace dodiff {

/// The outcome of a check, and its explanation. A test framework takes it as it is, and prints it on a
/// failure: `REQUIRE(report)` in Catch2, `EXPECT_TRUE(report)` in GoogleTest.
class Report {
 public:
  Report(bool passed, std::string text) : passed_(passed), text_(std::move(text)) {}

  bool passed() const { return passed_; }
  const std::string& text() const { return text_; }

  explicit operator bool() const { return passed_; }

  /// To GoogleTest's AssertionResult.
  template <class Result>
    requires requires(Result result) { result.failure_message(); }
  operator Result() const {
    return Result(passed_) << text_;
  }

 private:
  bool passed_;
  std::string text_;
};

/// Its text.
std::ostream& operator<<(std::ostream& stream, const Report& report);

}  // namespace dodiff
