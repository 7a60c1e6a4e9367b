#pragma once

namespace dodiff {

/// Sets how many threads, from 1 to 1024, the plans compiled afterwards may use.
/// Results do not depend on it.
void setThreadCount(int threads);

/// The count last set. At first, it is the number of processors that the program's main thread may run on, or
/// its container's CPU quota if that is less. The ranks of mpi::world() on one machine divide those.
int threadCount();

}  // namespace dodiff
