#include "checker/smooth_problem.hpp"
#include "support/support.hpp"

TEST_CASE("an error of 5e-6 in one derivative of a smooth function never passes") {
  constexpr int problems = 1000;
  int caught = 0;
  for (int seed = 0; seed < problems; ++seed) {
    const GradCheckReport report = SmoothProblem(seed).check(5e-6);
    CAPTURE(seed, report);
    CHECK_FALSE(report.passed());
    caught += report.findings().wrong != 0 ? 1 : 0;
  }
  CHECK(caught >= problems * 99 / 100);
}

TEST_CASE("the right derivatives of smooth functions pass, in at most six calls for each input") {
  std::int64_t calls = 0;
  std::size_t inputs = 0;
  for (int seed = 0; seed < 400; ++seed) {
    const SmoothProblem problem(seed);
    const GradCheckReport report = problem.check(0);
    CAPTURE(seed);
    CHECK(report);
    calls += problem.isPlainGradient() ? report.findings().calls : 0;
    inputs += problem.isPlainGradient() ? problem.inputs() : 0;
  }
  CHECK(calls <= 6 * static_cast<std::int64_t>(inputs));
}
