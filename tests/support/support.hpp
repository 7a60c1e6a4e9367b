// Catch2 in either version, and what most tests need.
#pragma once

#include <functional>
#include <limits>
#include <string>
#include <vector>

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <dodiff/dodiff.hpp>

namespace dodiff::test {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

/// Float64 arrays.
NDArray doubles(const Shape& shape, const std::vector<double>& values);
NDArray doubles(const std::vector<double>& values);

/// The outcome of a comparison, which explains itself when CHECK fails on it.
struct Verdict {
  explicit operator bool() const { return problem.empty(); }
  std::string problem;
};
std::ostream& operator<<(std::ostream& stream, const Verdict& verdict);

/// Whether the type and shape agree, and each element within `relative` of the expected one plus `absolute`.
/// NaN equals NaN.
Verdict near(const NDArray& actual, const NDArray& expected, double relative, double absolute = 0);
inline Verdict equal(const NDArray& actual, const NDArray& expected) { return near(actual, expected, 0); }

/// Near to within the rounding of a few hundred operations in the type, at the scale of the largest element.
Verdict roughly(const NDArray& actual, const NDArray& expected);

/// Whether the plan and the reference evaluator both give `expected`.
Verdict gives(const SDVariable& variable, const NDArray& expected, double relative = 0,
              const Arrays& feeds = {});

/// The message of the Error that `action` throws; empty if it throws none.
std::string errorOf(const std::function<void()>& action);

/// Whether `action` throws an Error whose message has this text in it.
Verdict refuses(const std::function<void()>& action, const std::string& text);

/// Sets the thread count for as long as it lives.
class ThreadCount {
 public:
  explicit ThreadCount(int threads) { setThreadCount(threads); }
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount() { setThreadCount(before_); }

 private:
  int before_ = threadCount();
};

/// Makes the next run draw what the first did.
void rewindDraws(const SameDiff& sd);

/// Whole numbers from 0 up to `limit`.
NDArray randomIntegers(const Shape& shape, std::int64_t limit, std::uint64_t seed,
                       DataType type = DataType::Int64);

/// A classifier of placeholders "x" and "y", and a batch for it. With `width` in the hundreds, its steps are
/// large enough to be shared among threads.
struct Classifier {
  Classifier(std::int64_t batch, std::int64_t width);

  SameDiff sd;
  Arrays feeds;
  SDVariables weights;
  SDVariable loss;
};

}  // namespace dodiff::test

using namespace dodiff;
using namespace dodiff::test;
