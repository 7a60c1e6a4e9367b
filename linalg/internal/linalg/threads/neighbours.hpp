// The processors that this process shares with others.
#pragma once

#include <array>

#include <sched.h>
#include <unistd.h>

namespace dodiff::detail {

/// Linux has at most 8,192 processors, and refuses a mask that is smaller than its own.
using Affinity = std::array<cpu_set_t, 8192 / CPU_SETSIZE>;

/// Empty if the system does not say.
inline Affinity affinityOfProcess() {
  Affinity allowed{};
  sched_getaffinity(getpid(), sizeof allowed, allowed.data());
  return allowed;
}

/// Lowers the default of threadCount() to this process's share of the machine. With itself counted, so many
/// processes compete for its processors, and so many for its CPU quota.
void shareMachine(int onProcessors, int inQuota);

}  // namespace dodiff::detail
