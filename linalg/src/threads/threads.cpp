#include "dodiff/linalg/threads.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>

#include <pthread.h>

#include "linalg/array/strides.hpp"
#include "linalg/errors/fail.hpp"
#include "linalg/threads/neighbours.hpp"
#include "linalg/threads/tasks.hpp"
#include "linalg/threads/thread_scratch.hpp"
#include "threads/processors.hpp"

namespace dodiff {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int maxThreads = 1024;

/// For a few threads, more tasks than this only cost more.
constexpr std::int64_t usualTasks = 64;

/// How long an idle worker stays awake. Waking one takes tens of microseconds, longer than most steps.
constexpr std::chrono::microseconds idleTime{200};

/// These are 0 until they are set, or first asked for.
constinit std::atomic<int> chosenThreads = 0;
constinit std::atomic<int> defaultThreads = 0;

/// A thread's rounding direction, its traps, and whether it flushes subnormal numbers to zero.
class FloatingPointMode {
 public:
#ifdef FE_DFL_MODE
  void read() { fegetmode(&mode_); }
  void adopt() const { fesetmode(&mode_); }

 private:
  femode_t mode_{};
#else  // the whole environment takes longer
  void read() { fegetenv(&mode_); }
  void adopt() const { fesetenv(&mode_); }

 private:
  fenv_t mode_{};
#endif
};

/// While it lives, this thread blocks the signals that are sent to the process, and so do the threads that it
/// starts. Faults belong to the thread that causes them, and a profiler's ticks to the one that is running.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int own : {SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP})
      sigdelset(&blocked, own);
    pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

/// Spins for a few microseconds, then offers the processor to any thread that is waiting for one.
template <class Condition>
bool becomesTrueSoon(const Condition& condition) {
  for (int spin = 0; spin < 256; ++spin) {
    if (condition()) return true;
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
  std::this_thread::yield();
  return false;
}

/// A worker that keeps finding another thread on its processor stays away, each time for twice as long. It
/// would else take turns from its caller, or keep it waiting in the middle of a task.
class Courtesy {
 public:
  /// Takes the time before a yield, and returns the time now.
  Clock::time_point restIfCrowded(Clock::time_point before) {
    using namespace std::chrono_literals;
    const Clock::time_point now = Clock::now();
    if (now - before < 500us) return now;
    rest_ = before - returned_ < 10ms ? std::clamp<Clock::duration>(2 * rest_, 1ms, 200ms) : 0ms;
    std::this_thread::sleep_for(rest_);
    return returned_ = Clock::now();
  }

 private:
  Clock::duration rest_{};
  Clock::time_point returned_;
};

/// The worker threads. Each thread starts on its own share of the tasks, which keeps data in its cache from
/// one step to the next, and then helps with the others'. The caller never waits for a worker that has not
/// begun, so one that is asleep delays nothing.
class Pool {
 public:
  using Task = void (*)(const void* context, std::int64_t index);

  void reserve(int threads) {
    if (const std::error_code error = grow(threads))
      detail::fail("thread {} could not start ({}); lower setThreadCount", workers_ + 2, error.message());
  }

  /// Runs the tasks, unless the workers are taken. The child of a fork may have to start them first.
  bool tryRun(int threads, std::int64_t count, Task task, const void* context) {
    if (taken_.load(std::memory_order_relaxed) || grow(threads) ||
        taken_.exchange(true, std::memory_order_acquire))
      return false;
    Job job{task, threads, count > threads, {}};
    job.mode.read();
    for (int i = 0; i < threads; ++i) {
      seats_[i].job = job;
      seats_[i].context.store(context, std::memory_order_relaxed);
      seats_[i].next.store(count * i / threads, std::memory_order_relaxed);
      seats_[i].end = count * (i + 1) / threads;
    }
    for (int i = 1; i < threads; ++i) seats_[i].offer();
    work(0);
    for (int i = 1; i < threads; ++i) seats_[i].withdraw();
    taken_.store(false, std::memory_order_release);
    return true;
  }

  void beforeFork() { growing_.lock(); }
  void afterForkInParent() { growing_.unlock(); }

  /// The child has only the thread that forked, which was not running tasks.
  void afterForkInChild() {
    for (; workers_ > 0; --workers_) seats_[workers_].state = State::Idle;
    taken_ = false;
    growing_.unlock();
  }

 private:
  enum class State { Idle, Offered, Working };

  struct Job {
    Task task;
    int threads;
    bool hasSpareTasks;      // more than one for each thread
    FloatingPointMode mode;  // the caller's
  };

  /// All that a worker needs in order to start is in one cache line, which can take 0.3 us to reach it.
  struct alignas(128) Seat {
    void offer() {
      state.store(State::Offered, std::memory_order_release);
      bell.fetch_add(1);
      bell.notify_one();
    }

    bool accept() {
      State offered = State::Offered;
      if (state.load(std::memory_order_relaxed) != offered) return false;
      // The context points on to the caller's nearby locals. Asked for together, they arrive together.
      const auto* locals = static_cast<const char*>(context.load(std::memory_order_relaxed));
      for (std::ptrdiff_t line = -1; line < 4; ++line) __builtin_prefetch(locals + 64 * line);
      return state.compare_exchange_strong(offered, State::Working, std::memory_order_acquire);
    }

    /// Takes the offer back, or waits until the worker has finished with it.
    void withdraw() {
      State offered = State::Offered;
      if (state.load(std::memory_order_relaxed) == offered &&
          state.compare_exchange_strong(offered, State::Idle, std::memory_order_acquire))
        return;
      while (!becomesTrueSoon([&] { return state.load(std::memory_order_acquire) == State::Idle; })) {
      }
    }

    std::atomic<State> state = State::Idle;
    std::atomic<int> bell = 0;  // wakes the worker even if the offer is gone by then: more will follow
    std::atomic<std::int64_t> next = 0;
    std::int64_t end = 0;
    std::atomic<const void*> context = nullptr;
    Job job{};
  };

  std::error_code grow(int threads) {
    if (workers_.load(std::memory_order_relaxed) + 1 >= threads) return {};
    const std::scoped_lock lock(growing_);
    const BlockedSignals blocked;
    try {
      for (; workers_ + 1 < threads; ++workers_) {
        std::thread worker([this, seat = workers_ + 1] { serve(seat); });
        detail::allowProcessorsOfProcess(worker.native_handle());
        worker.detach();
      }
    } catch (const std::system_error& error) {
      return error.code();
    }
    return {};
  }

  void work(int first) noexcept {
    const Job job = seats_[first].job;
    const void* context = seats_[first].context.load(std::memory_order_relaxed);
    const int shares = first == 0 || job.hasSpareTasks ? job.threads : 1;
    for (int i = 0; i < shares; ++i) {
      Seat& share = seats_[(first + i) % job.threads];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const std::int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
        if (index < share.end) job.task(context, index);
      }
    }
  }

  [[noreturn]] void serve(int index) {
    Seat& seat = seats_[index];
    Courtesy courtesy;
    for (;;) {
      const int rung = seat.bell.load();
      bool accepted = false;
      for (auto start = Clock::now(), last = start; !accepted && last < start + idleTime;) {
        accepted = becomesTrueSoon([&] { return seat.accept(); });
        if (!accepted) last = courtesy.restIfCrowded(last);
      }
      if (accepted) {
        seat.job.mode.adopt();
        if (detail::tryReserveThreadScratch()) work(index);  // or else the caller does this share too
        seat.state.store(State::Idle, std::memory_order_release);
      } else {
        seat.bell.wait(rung);
      }
    }
  }

  alignas(128) std::atomic<bool> taken_ = false;
  alignas(128) std::atomic<int> workers_ = 0;
  std::mutex growing_;
  std::array<Seat, maxThreads> seats_;  // the first is the caller's
};

/// It has nothing to construct or destroy, since plans may run from other objects' constructors and
/// destructors.
constinit Pool pool;

[[gnu::constructor]] void handleForks() {
  const auto inChild = [] {
    defaultThreads = 0;
    pool.afterForkInChild();
  };
  pthread_atfork([] { pool.beforeFork(); }, [] { pool.afterForkInParent(); }, inChild);
}

}  // namespace

void setThreadCount(int threads) {
  if (threads < 1 || threads > maxThreads) {
    detail::fail("setThreadCount: the count must be from 1 to {}, not {}", maxThreads, threads);
  }
  chosenThreads = threads;
}

int threadCount() {
  if (const int chosen = chosenThreads) return chosen;
  if (defaultThreads == 0) defaultThreads = std::min(detail::usableProcessors(), maxThreads);
  return defaultThreads;
}

void detail::shareMachine(int onProcessors, int inQuota) {
  defaultThreads = std::min(usableProcessors(onProcessors, inQuota), maxThreads);
}

detail::Tasks::Tasks(std::int64_t items, std::int64_t grain)
    : Tasks(items, grain, std::max(usualTasks, std::int64_t{8} * threadCount())) {}

detail::Tasks detail::Tasks::ofFixedCut(std::int64_t items, std::int64_t grain) {
  constexpr std::int64_t longTask = 16;  // in grains: beside that, a task's own sums cost nothing
  return {
      items, grain,
      std::clamp<std::int64_t>(items / std::max<std::int64_t>(grain, 1) / longTask, usualTasks, maxThreads)};
}

detail::Tasks::Tasks(std::int64_t items, std::int64_t grain, std::int64_t most) : items_(items) {
  if (items == 0) return;
  // A power of two shares evenly on most machines.
  const auto wanted = std::bit_floor(static_cast<std::uint64_t>(
      std::clamp<std::int64_t>(items / std::max<std::int64_t>(grain, 1), 1, most)));
  size_ = ceilDivide(items, static_cast<std::int64_t>(wanted));
  count_ = ceilDivide(items, size_);
  threads_ = static_cast<int>(std::min<std::int64_t>(threadCount(), count_));
  if (threads_ > 1) pool.reserve(threads_);
}

void detail::Tasks::share(void (*task)(const void*, std::int64_t), const void* context) const {
  reserveThreadScratch();  // a shared task must not throw
  if (threads_ > 1 && pool.tryRun(threads_, count_, task, context)) return;
  for (std::int64_t index = 0; index < count_; ++index) task(context, index);
}

}  // namespace dodiff
