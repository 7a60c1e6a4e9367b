// The memory that holds native code, as the system sees it.

#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/support.hpp"

#ifdef __x86_64__

namespace {

bool hasNativeCode() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }

/// The bytes that have these permissions, and belong to no file.
std::uint64_t anonymousBytes(const std::string& permissions) {
  std::ifstream maps("/proc/self/maps");
  std::uint64_t bytes = 0;
  for (std::string line; std::getline(maps, line);) {
    std::istringstream fields(line);
    const std::vector<std::string> words(std::istream_iterator<std::string>(fields), {});
    if (words.size() == 5 && words[1] == permissions)
      bytes += std::stoull(words[0].substr(words[0].find('-') + 1), nullptr, 16) -
               std::stoull(words[0], nullptr, 16);
  }
  return bytes;
}

/// It finds the fixed point of the cosine.
Plan loopPlan(bool native = true) {
  SameDiff sd;
  const auto step = [](const SDVariables& x, const SDVariables&) { return Scanned{{cos(x[0])}}; };
  const SDVariables last = scan({sd.var("x", NDArray::scalar(1.0))}, {}, step, {.length = 200}).carry;
  return sd.compile({.outputs = last, .passes = {.native = native}});
}

bool runsRight(Plan& plan) {
  plan.run();
  const auto x = plan.output(0).item<double>();
  return std::abs(x - std::cos(x)) < 1e-15;
}

/// Makes mprotect fail for executable memory from now on, as a sandbox does.
bool refuseExecutableMemory() {
  std::array<sock_filter, 6> rules = {{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
                                       BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
                                       BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
                                       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
                                       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{rules.size(), rules.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

}  // namespace

TEST_CASE("native code is never writable, and goes with the last clone of its plan") {
  const std::uint64_t before = anonymousBytes("r-xp");
  const std::uint64_t writable = anonymousBytes("rwxp");
  {
    const Plan interpreted = loopPlan(false);
    CHECK(anonymousBytes("r-xp") == before);
    Plan clone = loopPlan().clone();
    CHECK((anonymousBytes("r-xp") > before) == hasNativeCode());
    CHECK(anonymousBytes("rwxp") == writable);
    CHECK(runsRight(clone));
  }
  CHECK(anonymousBytes("r-xp") == before);
}

TEST_CASE("where executable memory is refused, the interpreter runs") {
  constexpr int cannotRefuse = 77;
  Plan earlier = loopPlan();
  const pid_t child = fork();
  if (child == 0) {
    if (!refuseExecutableMemory()) _exit(cannotRefuse);
    const std::uint64_t before = anonymousBytes("r-xp");
    Plan plan = loopPlan();
    _exit(runsRight(plan) && runsRight(earlier) && anonymousBytes("r-xp") == before ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  REQUIRE(WIFEXITED(status));
  if (WEXITSTATUS(status) == cannotRefuse) {
    WARN("this system has no seccomp");
    return;
  }
  CHECK(WEXITSTATUS(status) == 0);
}

TEST_CASE("native code is named for perf only in a process that perf has started") {
  const std::filesystem::path map = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  std::filesystem::remove(map);
  unsetenv("PERF_BUILDID_DIR");  // NOLINT(concurrency-mt-unsafe): no other thread reads it
  loopPlan();
  CHECK(!exists(map));
  setenv("PERF_BUILDID_DIR", "", 1);  // NOLINT(concurrency-mt-unsafe)
  loopPlan();
  unsetenv("PERF_BUILDID_DIR");  // NOLINT(concurrency-mt-unsafe)
  std::ostringstream text;
  text << std::ifstream(map).rdbuf();
  std::filesystem::remove(map);
  CHECK((text.str().find(" dodiff: scan at test_code_memory.cpp:") != std::string::npos) == hasNativeCode());
}

#endif
