#pragma once

#include <optional>

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {

[[noreturn]] inline void failOnLastTrip(std::int64_t most) {
  fail("the condition is still true after maxIterations, {}; raise that", most);
}

/// Throws if a while loop has made all the trips that it may.
inline void countTrip(std::int64_t& trips, const std::optional<std::int64_t>& most) {
  if (trips == most) failOnLastTrip(trips);
  ++trips;
}

}  // namespace dodiff::detail
