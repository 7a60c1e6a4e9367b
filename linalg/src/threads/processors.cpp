#include "threads/processors.hpp"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>
#include <sstream>
#include <string>

#include "linalg/threads/neighbours.hpp"

namespace dodiff::detail {
namespace {

using Path = std::filesystem::path;

bool listsCpu(const std::string& controllers) {
  return (',' + controllers + ',').find(",cpu,") != std::string::npos;
}

struct Group {
  bool isVersion2 = true;
  Path path;
};

/// Lines are such as "4:cpu,cpuacct:/docker/1f" in version 1 of control groups, and "0::/user.slice" in
/// version 2. A system that has both leaves a controller to version 1 if that lists it.
Group cpuGroup(const Path& root) {
  Group group;
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    if (listsCpu(controllers)) return {false, path};
    if (controllers.empty()) group.path = path;
  }
  return group;
}

/// A group without a quota has "max" for it, or in version 1, -1.
std::optional<int> quotaIn(const Path& folder, bool isVersion2) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (isVersion2) {
    std::ifstream(folder / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::min<std::int64_t>((quota - 1) / period + 1, std::numeric_limits<int>::max());
}

}  // namespace

std::optional<int> cpuQuota(const Path& root) {
  const Group group = cpuGroup(root);
  std::optional<int> least;
  const auto heed = [&](const Path& folder) {
    const std::optional<int> quota = quotaIn(folder, group.isVersion2);
    if (quota && (!least || *quota < *least)) least = quota;
  };

  // Such as "37 36 0:33 /docker/1f /sys/fs/cgroup/cpu rw shared:9 - cgroup cgroup rw,cpu". The first path is
  // the group that is mounted, which in a container is the container's own.
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    std::istringstream fields(line);
    std::string skipped, top, mountPoint, type, options;
    fields >> skipped >> skipped >> skipped >> top >> mountPoint;
    while (fields >> skipped && skipped != "-") {
    }
    fields >> type >> skipped >> options;
    if (group.isVersion2 ? type != "cgroup2" : type != "cgroup" || !listsCpu(options)) continue;

    const Path below = group.path.lexically_relative(top);
    if (below.empty() || *below.begin() == "..") continue;
    Path folder = root / Path(mountPoint).relative_path();
    heed(folder);
    for (const Path& name : below) heed(folder /= name);
  }
  return least;
}

int usableProcessors(int onProcessors, int inQuota) {
  const Affinity allowed = affinityOfProcess();
  const int count = CPU_COUNT_S(sizeof allowed, allowed.data()) / onProcessors;
  return std::max(1, std::min(count, cpuQuota("/").value_or(std::numeric_limits<int>::max()) / inQuota));
}

void allowProcessorsOfProcess(pthread_t thread) {
  const Affinity allowed = affinityOfProcess();
  pthread_setaffinity_np(thread, sizeof allowed, allowed.data());  // an empty mask changes nothing
}

}  // namespace dodiff::detail
