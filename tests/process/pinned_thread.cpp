// The first thread that uses dodiff is pinned to one processor.

#include <filesystem>
#include <iostream>
#include <thread>

#include <dodiff/dodiff.hpp>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

void pinThisThread() {
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
}

int processorsOf(pid_t thread) {
  cpu_set_t allowed{};
  sched_getaffinity(thread, sizeof allowed, &allowed);
  return CPU_COUNT(&allowed);
}

/// The default thread count of a new process, up to 255.
int countInChild(bool isPinned) {
  const pid_t child = fork();
  if (child == 0) {
    if (isPinned) pinThisThread();
    _exit(std::min(dodiff::threadCount(), 255));
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WEXITSTATUS(status);
}

bool expect(const char* what, int actual, int expected) {
  if (actual != expected) std::cerr << what << " is " << actual << ", not " << expected << '\n';
  return actual == expected;
}

}  // namespace

int main() {
  const int usual = countInChild(false);
  if (usual < 2) return 77;

  bool holds = true;
  std::thread([&] {
    pinThisThread();
    holds &= expect("the pinned thread's count", std::min(dodiff::threadCount(), 255), usual);
    dodiff::SameDiff sd;
    exp(sd.var("x", dodiff::NDArray::ones({1000, 1000}))).eval();
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      const pid_t thread = std::stoi(task.path().filename());
      if (thread != gettid())
        holds &= expect("another thread's processor count", processorsOf(thread), processorsOf(getpid()));
    }
  }).join();
  holds &= expect("the count of a child that pins itself", countInChild(true), 1);
  return holds ? 0 : 1;
}
