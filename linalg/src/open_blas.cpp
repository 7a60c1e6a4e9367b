#include "linalg/open_blas.hpp"

#include <atomic>
#include <cstddef>
#include <thread>

#include <sys/mman.h>

#include "linalg/fail.hpp"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" void openblas_set_num_threads(int threads);
extern "C" void spotrf_(const char* triangle, const int* size, float* a, const int* pitch, int* status);
// NOLINTEND(readability-identifier-naming)

namespace dodiff::detail {
namespace {

constexpr std::size_t bufferMegabytes = 128;

std::atomic<int> freeBuffers = 1;

bool hasRoomForBuffer() {
  constexpr std::size_t bytes = (bufferMegabytes + 1) << 20U;
  void* trial = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

bool takeFreeBuffer() {
  int count = freeBuffers;
  while (count > 0 && !freeBuffers.compare_exchange_weak(count, count - 1)) {
  }
  return count > 0;
}

}  // namespace

void prepareBlas() {
  [[maybe_unused]] static const bool done = [] {
    if (!hasRoomForBuffer()) fail("out of memory: OpenBLAS needs {} MiB of address space", bufferMegabytes);
    openblas_set_num_threads(1);
    const int size = 1;
    float one = 1;
    int status = 0;
    spotrf_("L", &size, &one, &size, &status);  // a product this small would take no buffer
    return true;
  }();
}

BlasTurn::BlasTurn() {
  while (!takeFreeBuffer() && !hasRoomForBuffer()) std::this_thread::yield();
}

BlasTurn::~BlasTurn() { ++freeBuffers; }

}  // namespace dodiff::detail
