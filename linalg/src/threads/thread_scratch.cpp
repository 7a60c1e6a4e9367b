#include "linalg/threads/thread_scratch.hpp"

#include <atomic>
#include <bit>
#include <new>

#include <pthread.h>
#include <sys/mman.h>

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

constinit std::atomic<std::size_t> plannedRegisterBytes = 64 << 10;

constinit thread_local ThreadScratch* own = nullptr;

void release(void* /*key's value*/) {
  if (own != nullptr) munmap(own, sizeof(ThreadScratch) + own->registerBytes());
  own = nullptr;
}

/// A thread_local's destructor would allocate. It would also run before those of other objects, which may run
/// plans.
void releaseWhenThreadEnds() {
  static pthread_key_t key;
  static const bool hasKey = pthread_key_create(&key, release) == 0;
  if (hasKey) pthread_setspecific(key, own);
}

}  // namespace

void planRegisters(std::size_t bytes) {
  std::size_t planned = plannedRegisterBytes;
  while (planned < bytes && !plannedRegisterBytes.compare_exchange_weak(planned, std::bit_ceil(bytes))) {
  }
}

bool tryReserveThreadScratch() noexcept {
  const std::size_t bytes = plannedRegisterBytes.load(std::memory_order_relaxed);
  if (own != nullptr && own->registerBytes() >= bytes) return true;
  void* memory = mmap(nullptr, sizeof(ThreadScratch) + bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return false;
  release(own);
  own = new (memory) ThreadScratch(bytes);
  releaseWhenThreadEnds();
  return true;
}

void reserveThreadScratch() {
  if (!tryReserveThreadScratch())
    fail("out of memory: a thread needs {} bytes to run kernels",
         sizeof(ThreadScratch) + plannedRegisterBytes);
}

ThreadScratch& threadScratch(std::size_t registerBytes) {
  if (own == nullptr || own->registerBytes() < registerBytes) reserveThreadScratch();
  return *own;
}

}  // namespace dodiff::detail
