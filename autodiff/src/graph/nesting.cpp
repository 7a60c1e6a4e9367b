#include "autodiff/nesting.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <pthread.h>
#include <unistd.h>

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

struct Stack {
  std::uintptr_t lowest = 0;
  std::size_t size = 0;  // 0 if it is not known
};

Stack stackOfThisThread() {
#ifndef __GLIBC__  // musl reports only as much of the main thread's stack as has been used
  if (gettid() == getpid()) return {};
#endif
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* lowest = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<std::uintptr_t>(lowest), size};
}

}  // namespace

void requireNestingDepth(int depth) {
  constexpr int deepest = 64;
  if (depth > deepest) fail("branches and loops nest at most {} deep", deepest);
}

void requireStackForBody() {
  thread_local const Stack stack = stackOfThisThread();
  // Enough for the deepest kernel, which constant folding may call. A larger stack also keeps some for the
  // user's own frames.
  const std::size_t margin = std::clamp<std::size_t>(stack.size / 8, 48 << 10, 256 << 10);
  // On a coroutine's stack, which lies elsewhere, this is not below the size.
  const std::size_t left = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - stack.lowest;
  if (left < std::min(margin, stack.size)) {
    fail(
        "branches and loops nest too deep for this thread's stack of {} kB; nest fewer, or give it a larger "
        "stack",
        stack.size >> 10U);
  }
}

}  // namespace dodiff::detail
