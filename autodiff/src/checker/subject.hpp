// What the checker needs of a function and its supposed derivatives, be they a graph's or plain C++.
#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "checker/finite_differences.hpp"
#include "linalg/errors/error_context.hpp"

namespace dodiff::detail {

struct Values {
  std::vector<double> outputs;
  std::size_t branches = 0;  // a hash of all the Bool and integer values on the way
};

/// A row of the Jacobian that is checked: one output, or the weighted sum of several.
struct Row {
  std::vector<std::size_t> outputs;
  bool onlyRefutes = false;  // other rows cover its outputs
};

/// The inputs that belong to one variable.
struct Segment {
  std::size_t first;
  std::size_t count;
  bool isByElement;  // or else along random directions
};

struct Subject {
  /// The outputs, and the symbolic Jacobian [rows, inputs], at any point. Where they are not defined, they
  /// may throw.
  std::function<Values(const std::vector<double>& point)> valuesAt;
  std::function<std::vector<double>(const std::vector<double>& point)> slopesAt;

  std::vector<Segment> segments;
  std::vector<Row> rows;
  std::vector<double> weights;  // of each output in its rows
  Precision precision;
  double leastSize = 0;  // outputs that are themselves derivatives carry the rounding of what they came from
};

/// What `at` gives, or nothing if it throws: a step has left the domain, as by making a matrix indefinite.
template <class Result>
std::optional<Result> ifDefined(const std::function<Result(const std::vector<double>&)>& at,
                                const std::vector<double>& point) {
  try {
    return at(point);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const Error& error) {
    rethrowIfOutOfRoom(error);
    return std::nullopt;
  } catch (...) {
    if (!std::current_exception()) throw;  // the thread is being cancelled
    return std::nullopt;
  }
}

/// A subject at one point.
struct Origin {
  std::vector<double> point;
  Values values;
  std::vector<double> slopes;
};

/// Of either sign, and from a half to one and a half, so that none hides what it multiplies.
inline double randomFactor(std::mt19937_64& random) {
  const std::uint64_t bits = random();
  return ((bits & 1U) != 0 ? 1 : -1) * (0.5 + static_cast<double>(bits >> 11U) * 0x1p-53);
}

/// Moves each number by about that share of itself.
void nudge(std::span<double> numbers, double share, std::mt19937_64& random);

double largestFinite(std::span<const double> values);

/// Throws unless a function has returned as many numbers at another point as at the origin.
void requireAsMany(const std::vector<double>& there, const std::vector<double>& atOrigin);

}  // namespace dodiff::detail
