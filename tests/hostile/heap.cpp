#include "hostile/heap.hpp"

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>

#include <malloc.h>

namespace {

std::atomic<int> allocations = 0;
thread_local int newsBeforeFailure = -1;
thread_local std::size_t leastFailingBytes = 0;

}  // namespace

// NOLINTBEGIN(*-reserved-identifier, *-identifier-naming, *-inconsistent-declaration-parameter-name)
#ifdef SANITIZED  // a sanitizer has replaced malloc already

#include <sanitizer/allocator_interface.h>

extern "C" void __sanitizer_malloc_hook(const volatile void* /*memory*/, std::size_t /*size*/) {
  thread_local int ownAllocations = 3;  // the sanitizer's, in pthread_getattr_np, as it starts a thread
  if (ownAllocations > 0) {
    --ownAllocations;
  } else {
    ++allocations;
  }
}

#ifdef __SANITIZE_THREAD__  // which does not call the hook for aligned allocations
extern "C" int __interceptor_posix_memalign(void**, std::size_t, std::size_t);

extern "C" int posix_memalign(void** memory, std::size_t alignment, std::size_t size) noexcept {
  ++allocations;
  return __interceptor_posix_memalign(memory, alignment, size);
}
#endif

std::size_t dodiff::test::heapBytes() { return __sanitizer_get_current_allocated_bytes(); }

#else

extern "C" {
void* __libc_malloc(std::size_t);
void* __libc_calloc(std::size_t, std::size_t);
void* __libc_realloc(void*, std::size_t);
void* __libc_memalign(std::size_t, std::size_t);

static void* counted(void* memory) {
  ++allocations;
  return memory;
}

void* malloc(std::size_t size) noexcept { return counted(__libc_malloc(size)); }
void* calloc(std::size_t count, std::size_t size) noexcept { return counted(__libc_calloc(count, size)); }
void* realloc(void* memory, std::size_t size) noexcept { return counted(__libc_realloc(memory, size)); }
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return counted(__libc_memalign(alignment, size));
}
int posix_memalign(void** memory, std::size_t alignment, std::size_t size) noexcept {
  *memory = counted(__libc_memalign(alignment, size));
  return *memory == nullptr ? ENOMEM : 0;
}
}

std::size_t dodiff::test::heapBytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

#endif
// NOLINTEND(*-reserved-identifier, *-identifier-naming, *-inconsistent-declaration-parameter-name)

void* operator new(std::size_t size) {
  const bool fails = newsBeforeFailure >= 0 && size >= leastFailingBytes && newsBeforeFailure-- == 0;
  if (void* memory = fails ? nullptr : std::malloc(size)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace dodiff::test {

int allocationsIn(const std::function<void()>& action) {
  const int before = allocations;
  action();
  return allocations - before;
}

bool withFailingNew(int before, std::size_t leastBytes, const std::function<void()>& action) {
  newsBeforeFailure = before;
  leastFailingBytes = leastBytes;
  try {
    action();
  } catch (...) {
    newsBeforeFailure = -1;
    throw;
  }
  const bool failed = newsBeforeFailure < 0;
  newsBeforeFailure = -1;
  return failed;
}

}  // namespace dodiff::test
