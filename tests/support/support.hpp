// Catch2 in either version, and what most tests need.
#pragma once

#include <functional>
#include <limits>
#include <string>
#include <vector>

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <dodiff/catch2.hpp>

namespace dodiff::test {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double notANumber = std::numeric_limits<double>::quiet_NaN();

/// Float64 arrays.
NDArray doubles(const Shape& shape, const std::vector<double>& values);
NDArray doubles(const std::vector<double>& values);

/// Whether the type and shape agree, and each element within `relative` of the expected one plus `absolute`.
/// NaN equals NaN.
Report near(const NDArray& actual, const NDArray& expected, double relative, double absolute = 0);
inline Report equal(const NDArray& actual, const NDArray& expected) { return near(actual, expected, 0); }

/// The same, but it also tells -0 from 0.
Report sameBits(const NDArray& actual, const NDArray& expected);

/// The rounding of a few hundred operations in the type, at the scale of the largest element or of 1.
Tolerance roundingOf(const NDArray& expected);
inline Report roughly(const NDArray& actual, const NDArray& expected) {
  return allClose(actual, expected, roundingOf(expected));
}

/// Whether the plan and the reference evaluator both give `expected`.
Report gives(const SDVariable& variable, const NDArray& expected, double relative = 0,
             const Arrays& feeds = {});

/// The Float64 matrix that has these values at a sparse derivative's places.
NDArray densified(const SparseDerivative& sparse, const NDArray& values);

/// The message of the Error that `action` throws; empty if it throws none.
std::string errorOf(const std::function<void()>& action);

/// Whether `action` throws an Error whose message has this text in it.
Report refuses(const std::function<void()>& action, const std::string& text);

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
