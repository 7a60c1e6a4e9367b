// cmake/open_blas.cmake makes the copy of OpenBLAS that this file serves.

#include "linalg/lapack/open_blas.hpp"

#include <atomic>
#include <cstddef>
#include <mutex>
#include <new>

#include <pthread.h>
#include <sys/mman.h>

#include "linalg/errors/fail.hpp"

extern "C" void dodiff_gotoblas_init();  // NOLINT(readability-identifier-naming)

namespace dodiff::detail {

/// The first page of a mapping, the rest of which is OpenBLAS's. Buffers form a list, and are never unmapped.
struct alignas(4096) BlasBuffer {
  bool tryTake() { return taken.load(std::memory_order_relaxed) == 0 && taken.exchange(1) == 0; }

  std::atomic<int> taken = 0;
  alignas(128) std::atomic<BlasBuffer*> next = nullptr;
};

namespace {

/// OpenBLAS's BUFFER_SIZE, or more. It asks the system for a page beyond that.
#ifdef __x86_64__
constexpr std::size_t bufferMegabytes = 128;
#else
constexpr std::size_t bufferMegabytes = 256;
#endif
constexpr std::size_t mappedBytes = (bufferMegabytes << 20U) + 2 * sizeof(BlasBuffer);

constinit std::atomic<BlasBuffer*> first = nullptr;

/// That of this thread's turn, or of its last one, which is the likeliest to be free and in its cache.
constinit thread_local BlasBuffer* latest = nullptr;

/// Adds a free buffer to the end of the list, if there is room.
bool addBuffer() {
  void* memory = mmap(nullptr, mappedBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return false;
  auto* buffer = new (memory) BlasBuffer;
  std::atomic<BlasBuffer*>* link = &first;
  for (BlasBuffer* found = nullptr; !link->compare_exchange_strong(found, buffer); found = nullptr)
    link = &found->next;
  return true;
}

BlasBuffer* takeBuffer() {
  if (latest != nullptr && latest->tryTake()) return latest;
  for (;;) {
    for (BlasBuffer* buffer = first; buffer != nullptr; buffer = buffer->next) {
      if (buffer->tryTake()) return buffer;
    }
    if (!addBuffer()) first.load()->taken.wait(1);
  }
}

/// The threads that had turns are not in the child of a fork.
[[gnu::constructor]] void handleForks() {
  pthread_atfork(nullptr, nullptr, [] {
    for (BlasBuffer* buffer = first; buffer != nullptr; buffer = buffer->next) buffer->taken = 0;
  });
}

}  // namespace

void prepareBlas() {
  static constinit std::once_flag started;
  std::call_once(started, dodiff_gotoblas_init);
  if (first == nullptr && !addBuffer() && first == nullptr)
    fail("out of memory: OpenBLAS needs {} MiB of address space", bufferMegabytes);
}

BlasTurn::BlasTurn() : buffer_(latest = takeBuffer()) {}

BlasTurn::~BlasTurn() {
  buffer_->taken = 0;
  if (buffer_ == first) buffer_->taken.notify_all();
}

// OpenBLAS calls these in place of the functions that have the same names without the prefix.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

/// Only its outermost routines ask, so a call never has two buffers at once. A build with threads also asks
/// when it starts, outside any turn, for workers that it will not have.
void* dodiff_blas_memory_alloc(int /*position*/) { return latest == nullptr ? nullptr : latest + 1; }
void dodiff_blas_memory_free(void* /*buffer*/) {}

/// A build with threads starts none.
int dodiff_openblas_num_threads_env() { return 1; }

/// The AVX-512 kernels for small products call malloc, and do not check what it returns.
int dodiff_sgemm_small_matrix_permit_SKYLAKEX() { return 0; }
int dodiff_dgemm_small_matrix_permit_SKYLAKEX() { return 0; }

/// Fortran's `a // b`, padded with spaces. It is all that these routines need of the Fortran runtime.
void dodiff_gfortran_concat_string(std::size_t size, char* result, std::size_t aSize, const char* a,
                                   std::size_t bSize, const char* b) {
  for (std::size_t i = 0; i < size; ++i)
    result[i] = i < aSize ? a[i] : i < aSize + bSize ? b[i - aSize] : ' ';
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace dodiff::detail
