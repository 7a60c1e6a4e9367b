#include <atomic>
#include <cfenv>
#include <csignal>
#include <filesystem>
#include <future>
#include <latch>

#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

#include "support/support.hpp"

namespace {

/// A plan of products that are rounded, half of them to subnormal numbers.
Plan productsOn(int threads) {
  const ThreadCount count(threads);
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::normal({500, 1000}, 1, 0));
  return sd.compile({.outputs = {x * sd.constant(NDArray::of<float>({2, 1, 1}, {0.3F, 2e-38F}))}});
}

/// Its result as bytes, since a comparison of numbers may itself flush them to zero.
std::string bytesOfRun(Plan& plan) {
  plan.run();
  const NDArray output = plan.output(0);
  const auto values = output.values<float>();
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

/// A batch of inverses, each of which takes a buffer for OpenBLAS.
SDVariable inversesIn(SameDiff& sd) { return inverse(sd.var("a", NDArray::normal({16, 90, 90}, 1, 0))); }

}  // namespace

TEST_CASE("workers compute in the floating-point mode of their caller") {
  Plan alone = productsOn(1);
  Plan shared = productsOn(2);
  const std::string usual = bytesOfRun(alone);
  const auto differingRuns = [&](const std::string& expected) {
    int count = 0;
    for (int run = 0; run < 50; ++run) count += bytesOfRun(shared) == expected ? 0 : 1;
    return count;
  };
  const auto checkMode = [&](const std::function<void()>& setMode) {
    std::fenv_t before;
    std::fegetenv(&before);
    setMode();
    const std::string expected = bytesOfRun(alone);
    const int differing = differingRuns(expected);
    std::fesetenv(&before);
    CHECK((expected != usual));
    CHECK(differing == 0);
    CHECK(differingRuns(usual) == 0);
  };
  checkMode([] { std::fesetround(FE_UPWARD); });
#ifdef __x86_64__
  checkMode([] { _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON); });
#endif
}

TEST_CASE("a signal that the program blocks in order to wait for it does not go to a worker") {
  productsOn(3).run();
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &signals, &before);
  CHECK(sigismember(&before, SIGUSR1) == 0);  // starting the workers left this thread's mask alone
  kill(getpid(), SIGUSR1);
  int received = 0;
  sigwait(&signals, &received);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  CHECK(received == SIGUSR1);
}

TEST_CASE("several threads factorise at once, and get the bits of one") {
  const ThreadCount count(3);
  SameDiff sd;
  const SDVariable inverses = inversesIn(sd);
  const NDArray expected = evaluateReference({inverses})[0];
  std::vector<std::future<int>> threads(4);
  for (auto& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      int differing = 0;
      for (int run = 0; run < 10; ++run)
        differing += std::ranges::equal(inverses.eval().toVector<float>(), expected.values<float>()) ? 0 : 1;
      return differing;
    });
  }
  for (auto& thread : threads) CHECK(thread.get() == 0);
}

#ifndef SANITIZED  // ThreadSanitizer lets no such child start threads
TEST_CASE("the child of a fork gets workers of its own, even while another thread has the parent's") {
  const ThreadCount count(3);
  SameDiff sd;
  Plan plan = sd.compile({.outputs = {inversesIn(sd)}});
  plan.run();
  const std::vector<float> expected = plan.output(0).toVector<float>();
  std::atomic<bool> isOver = false;
  auto busy = std::async(std::launch::async, [&, clone = plan.clone()]() mutable {
    while (!isOver) clone.run();
  });
  for (int round = 0; round < 10; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      plan.run();
      const std::filesystem::directory_iterator threads("/proc/self/task");
      _exit(plan.output(0).toVector<float>() == expected ? std::distance(begin(threads), end(threads)) : 0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    CHECK(WEXITSTATUS(status) == 3);
  }
  isOver = true;
  busy.get();
}

TEST_CASE("the child of a fork does not wait for a graph that a thread of the parent had locked") {
  SameDiff sd;
  const SDVariable x = sd.var("x", NDArray::scalar(1.0));
  std::latch isInside(1);
  std::latch hasForked(1);
  const auto waiting = [&] {
    isInside.count_down();
    hasForked.wait();
    return SDVariable(x);
  };
  auto builder = std::async(std::launch::async, [&] { cond(x > 0, waiting, [&] { return SDVariable(x); }); });
  isInside.wait();
  const pid_t child = fork();
  if (child == 0) _exit(refuses([&] { x.eval(); }, "when the process forked").passed() ? 3 : 0);
  hasForked.count_down();
  builder.get();
  int status = 0;
  waitpid(child, &status, 0);
  CHECK(WEXITSTATUS(status) == 3);
}
#endif
