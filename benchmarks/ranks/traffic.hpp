// What dodiff::mpi sends, counted through MPI's profiling interface.
#pragma once

#include <cstdint>

namespace bench {

struct Traffic {
  /// Of this rank, so far.
  static Traffic now();

  Traffic operator-(const Traffic& earlier) const {
    return {summed - earlier.summed, shown - earlier.shown, waits - earlier.waits};
  }

  std::int64_t summed;  // bytes that have gone to one other rank each
  std::int64_t shown;   // bytes that have gone to all the others, counted once
  std::int64_t waits;   // times that it has waited for messages
};

}  // namespace bench
