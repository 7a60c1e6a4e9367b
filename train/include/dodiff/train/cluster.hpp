#pragma once

#include <memory>

namespace dodiff {

namespace detail {
class Ranks;
}

/// Processes that train one model together. Each is called a rank. By default it is this process alone, and
/// `mpi::world()` in <dodiff/mpi.hpp> gives all that mpirun has started.
class Cluster {
 public:
  /// This process's number, from 0.
  int rank() const;
  int size() const;

 private:
  friend detail::Ranks;

  std::shared_ptr<detail::Ranks> ranks_ = {};
};

}  // namespace dodiff
