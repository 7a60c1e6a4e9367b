// The memory that cached plans work in. They have it only while they run, so it is that of the largest.
#pragma once

#include <cstdint>
#include <list>
#include <memory>

namespace dodiff::detail {

/// One for each thread that runs a cached plan at the same time. Callers hold the graph's lock.
class Frames {
 public:
  struct Frame {
    std::shared_ptr<void> memory = {};
    std::size_t bytes = 0;
    std::uint64_t tenant = 0;  // the number of the plan that is set up in it
    int smallUses = 0;         // in a row
  };

  /// One frame, which moves in and out without allocating.
  using Loan = std::list<Frame>;

  Loan take(std::size_t bytes);
  void putBack(Loan loan);
  void clear() noexcept { idle_.clear(); }

  std::uint64_t newTenant() { return ++tenants_; }

 private:
  std::list<Frame> idle_;
  std::uint64_t tenants_ = 0;
};

}  // namespace dodiff::detail
