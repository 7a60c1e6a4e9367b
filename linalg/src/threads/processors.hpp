// The processors that the process may use.
#pragma once

#include <filesystem>
#include <optional>

#include <pthread.h>

namespace dodiff::detail {

/// How many processors the main thread may run on, or the CPU quota if that is less. Each may be shared among
/// several processes.
int usableProcessors(int onProcessors = 1, int inQuota = 1);

/// The least CPU quota of the process's control group and those above it, in processors, rounded up.
/// `root` is where /proc and /sys are.
std::optional<int> cpuQuota(const std::filesystem::path& root);

/// Lets a thread run where the main thread may, although the one that started it may have been pinned.
void allowProcessorsOfProcess(pthread_t thread);

}  // namespace dodiff::detail
