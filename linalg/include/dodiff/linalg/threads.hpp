#pragma once

namespace dodiff {

/// Sets how many threads, from 1 to 1024, the plans compiled afterwards may use.
/// Results do not depend on it.
void setThreadCount(int threads);

/// The count last set; at first, the number of processors that the program may run on.
int threadCount();

}  // namespace dodiff
