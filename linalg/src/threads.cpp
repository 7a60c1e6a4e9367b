#include "dodiff/linalg/threads.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>

#include <sched.h>

#include "linalg/fail.hpp"
#include "linalg/strides.hpp"
#include "linalg/tasks.hpp"

namespace dodiff {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int maxThreads = 1024;

/// How long an idle worker stays awake. Waking one takes tens of microseconds, longer than most steps.
constexpr std::chrono::microseconds idleTime{200};

std::atomic<int>& threadSetting() {
  static std::atomic<int> threads = [] {
    cpu_set_t allowed{};  // hardware_concurrency would also count those that taskset has ruled out
    sched_getaffinity(0, sizeof allowed, &allowed);
    return std::clamp(CPU_COUNT(&allowed), 1, maxThreads);
  }();
  return threads;
}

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
/// begun, so one that is asleep, or was lost in a fork, delays nothing.
class Pool {
 public:
  using Task = void (*)(const void* context, std::int64_t index);

  /// Never destroyed, since plans may run from other objects' destructors.
  static Pool& instance() {
    static Pool& pool = *new Pool;
    return pool;
  }

  void reserve(int threads) {
    const std::scoped_lock lock(growing_);
    for (; seatCount_ < threads; ++seatCount_) {
      seats_[seatCount_] = std::make_unique<Seat>();
      if (seatCount_ == 0) continue;  // the caller's
      try {
        std::thread([this, seat = seatCount_] { serve(seat); }).detach();
      } catch (const std::system_error& error) {
        detail::fail("thread {} could not start ({}); lower setThreadCount", seatCount_ + 1, error.what());
      }
    }
  }

  /// Runs the tasks, unless the workers are taken.
  bool tryRun(int threads, std::int64_t count, Task task, const void* context) {
    if (taken_.exchange(true, std::memory_order_acquire)) return false;
    for (int i = 0; i < threads; ++i) {
      seats_[i]->job = {task, threads, count > threads};
      seats_[i]->context.store(context, std::memory_order_relaxed);
      seats_[i]->next.store(count * i / threads, std::memory_order_relaxed);
      seats_[i]->end = count * (i + 1) / threads;
    }
    for (int i = 1; i < threads; ++i) seats_[i]->offer();
    work(0);
    for (int i = 1; i < threads; ++i) seats_[i]->withdraw();
    taken_.store(false, std::memory_order_release);
    return true;
  }

 private:
  enum class State { Idle, Offered, Working };

  struct Job {
    Task task;
    int threads;
    bool hasSpareTasks;  // more than one for each thread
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

  void work(int first) noexcept {
    const Job job = seats_[first]->job;
    const void* context = seats_[first]->context.load(std::memory_order_relaxed);
    const int shares = first == 0 || job.hasSpareTasks ? job.threads : 1;
    for (int i = 0; i < shares; ++i) {
      Seat& share = *seats_[(first + i) % job.threads];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const std::int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
        if (index < share.end) job.task(context, index);
      }
    }
  }

  [[noreturn]] void serve(int index) {
    Seat& seat = *seats_[index];
    Courtesy courtesy;
    for (;;) {
      const int rung = seat.bell.load();
      bool accepted = false;
      for (auto start = Clock::now(), last = start; !accepted && last < start + idleTime;) {
        accepted = becomesTrueSoon([&] { return seat.accept(); });
        if (!accepted) last = courtesy.restIfCrowded(last);
      }
      if (accepted) {
        work(index);
        seat.state.store(State::Idle, std::memory_order_release);
      } else {
        seat.bell.wait(rung);
      }
    }
  }

  alignas(128) std::atomic<bool> taken_ = false;
  alignas(128) std::array<std::unique_ptr<Seat>, maxThreads> seats_;
  std::mutex growing_;
  int seatCount_ = 0;
};

}  // namespace

void setThreadCount(int threads) {
  if (threads < 1 || threads > maxThreads) {
    detail::fail("setThreadCount: the count must be from 1 to {}, not {}", maxThreads, threads);
  }
  threadSetting() = threads;
}

int threadCount() { return threadSetting(); }

detail::Tasks::Tasks(std::int64_t items, std::int64_t grain) : items_(items) {
  if (items == 0) return;
  // A power of two shares evenly on most machines; more tasks than this only cost more.
  constexpr std::uint64_t mostTasks = 64;
  const auto possible = static_cast<std::uint64_t>(items / std::max<std::int64_t>(grain, 1));
  const auto wanted = std::bit_floor(std::clamp<std::uint64_t>(possible, 1, mostTasks));
  size_ = ceilDivide(items, static_cast<std::int64_t>(wanted));
  count_ = ceilDivide(items, size_);
  threads_ = static_cast<int>(std::min<std::int64_t>(threadCount(), count_));
  if (threads_ > 1) Pool::instance().reserve(threads_);
}

void detail::Tasks::share(void (*task)(const void*, std::int64_t), const void* context) const {
  if (threads_ > 1 && Pool::instance().tryRun(threads_, count_, task, context)) return;
  for (std::int64_t index = 0; index < count_; ++index) task(context, index);
}

}  // namespace dodiff
