// A deadlock is a cycle in the wait-for graph: thread 1 holds graph A and waits for B, while thread 2 holds B
// and waits for A. The thread that would close the cycle sees it, and borrows the lock instead of waiting.
// That is as safe as a recursive call, since the holder stays blocked until the borrower lets go of its own
// graph.

#include "autodiff/graph_mutex.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include <pthread.h>

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

using ThreadId = std::thread::id;

/// An edge of the wait-for graph. It lives on the stack of the thread that waits.
struct Waiter {
  ThreadId thread;
  const std::atomic<ThreadId>* owner;  // of the lock that it waits for
  Waiter* next;
};

constinit std::mutex waiting;  // guards the list, and is taken only when a graph is contended
constinit Waiter* waiters = nullptr;

// Of a process's threads, only the one that forks is in the child.
constinit std::atomic<int> forks = 0;
std::atomic<ThreadId> survivor;

[[gnu::constructor]] void handleForks() {
  const auto inChild = [] {
    waiters = nullptr;
    ++forks;
    survivor = std::this_thread::get_id();
    waiting.unlock();
  };
  pthread_atfork([] { waiting.lock(); }, [] { waiting.unlock(); }, inChild);
}

/// Whether `holder` waits for a lock of this thread's, directly or through other threads.
bool waitsForThisThread(ThreadId holder) {
  for (const Waiter* waiter = waiters; waiter != nullptr;) {
    if (waiter->thread != holder) {
      waiter = waiter->next;
      continue;
    }
    holder = *waiter->owner;
    if (holder == std::this_thread::get_id()) return true;
    waiter = waiters;
  }
  return false;
}

void unlink(const Waiter& waiter) {
  Waiter** link = &waiters;
  while (*link != &waiter) link = &(*link)->next;
  *link = waiter.next;
}

}  // namespace

struct GraphMutex::State {
  struct Loan {
    ThreadId lender;
    int depth;  // the lender's
  };

  bool tryTake() {
    ThreadId nobody;
    if (!owner.compare_exchange_strong(nobody, std::this_thread::get_id())) return false;
    forksWhenTaken.store(forks.load(std::memory_order_relaxed), std::memory_order_relaxed);
    return true;
  }

  void waitOrBorrow() {
    std::unique_lock lock(waiting);
    if (const ThreadId holder = owner; waitsForThisThread(holder)) {
      loans.push_back({holder, depth});
      owner = std::this_thread::get_id();
      return;
    }
    if (const int then = forksWhenTaken; then >= 0 && then != forks && owner != survivor.load())
      fail("another thread was using this graph when the process forked, so the child cannot use it");
    Waiter waiter{std::this_thread::get_id(), &owner, waiters};
    waiters = &waiter;
    ++waiterCount;
    released.wait(lock, [&] { return tryTake(); });
    --waiterCount;
    unlink(waiter);
  }

  std::atomic<ThreadId> owner;
  std::atomic<int> forksWhenTaken = -1;  // while it is held
  std::atomic<int> waiterCount = 0;
  std::condition_variable released;
  int depth = 0;  // only the owner uses these two
  std::vector<Loan> loans;
};

GraphMutex::GraphMutex() : state_(std::make_unique<State>()) {}
GraphMutex::~GraphMutex() = default;

void GraphMutex::lock() {
  if (state_->owner != std::this_thread::get_id() && !state_->tryTake()) state_->waitOrBorrow();
  ++state_->depth;
}

/// New nodes would land in the middle of the lender's call, which may take them back.
void GraphMutex::lockToBuild() {
  lock();
  if (state_->loans.empty()) return;
  unlock();
  fail(
      "a variable belongs to another SameDiff, whose thread is waiting for the graph that this thread is "
      "building; inside a branch or a loop, use the variables of its own graph");
}

void GraphMutex::unlock() {
  State& state = *state_;
  --state.depth;
  if (!state.loans.empty()) {
    if (state.depth != state.loans.back().depth) return;
    const std::scoped_lock lock(waiting);
    state.owner = state.loans.back().lender;
    state.loans.pop_back();
  } else if (state.depth == 0) {
    state.forksWhenTaken.store(-1, std::memory_order_relaxed);
    state.owner = ThreadId();
    if (state.waiterCount == 0) return;
    const std::scoped_lock lock(waiting);
    state.released.notify_one();
  }
}

}  // namespace dodiff::detail
