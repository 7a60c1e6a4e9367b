#include <fstream>

#include "support/files.hpp"
#include "support/support.hpp"
#include "threads/processors.hpp"

namespace {

/// The quota of a system that has these files, or 0 for none.
int quotaOf(const std::map<std::string, std::string>& files) {
  const Folder root;
  for (const auto& [name, content] : files) {
    create_directories((root / name).parent_path());
    std::ofstream(root / name) << content << '\n';
  }
  return detail::cpuQuota(root / "").value_or(0);
}

}  // namespace

TEST_CASE("the CPU quota is the least of a version 2 control group and those above it") {
  const auto quota = [](const std::string& top, const std::string& middle, const std::string& own) {
    return quotaOf({{"proc/self/cgroup", "0::/pods/job"},
                    {"proc/self/mountinfo",
                     "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                     "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate"},
                    {"sys/fs/cgroup/cpu.max", top},
                    {"sys/fs/cgroup/pods/cpu.max", middle},
                    {"sys/fs/cgroup/pods/job/cpu.max", own},
                    {"sys/fs/cgroup/pods/other/cpu.max", "100000 100000"}});
  };
  const std::string none = "max 100000";
  CHECK(quota(none, none, none) == 0);
  CHECK(quota(none, none, "400000 100000") == 4);
  CHECK(quota(none, "250000 100000", "400000 100000") == 3);
  CHECK(quota("1000 100000", none, "400000 100000") == 1);
  CHECK(quota("", "5 0", "nonsense") == 0);
}

TEST_CASE("the CPU quota of a version 1 container is found where its own group is mounted") {
  const auto quota = [](const std::string& group, const std::string& microseconds) {
    return quotaOf({{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:" + group + "\n0::/"},
                    {"proc/self/mountinfo",
                     "36 30 0:32 / /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
                     "37 30 0:33 /docker/1f /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
                     "38 30 0:34 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw"},
                    {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", microseconds},
                    {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000"}});
  };
  CHECK(quota("/docker/1f", "100000") == 2);
  CHECK(quota("/docker/1f/inner", "100000") == 2);
  CHECK(quota("/docker/1f", "-1") == 0);
  CHECK(quota("/docker/2e", "100000") == 0);
}

TEST_CASE("a system without control groups has no CPU quota") { CHECK(quotaOf({}) == 0); }
