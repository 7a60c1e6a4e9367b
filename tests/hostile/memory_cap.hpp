#pragma once

#include <fstream>

#include <sys/resource.h>
#include <unistd.h>

#include "support/support.hpp"

namespace dodiff::test {

/// While it lives, the process may map only so many more bytes.
class MemoryCap {
 public:
  explicit MemoryCap(rlim_t bytes) {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &before_);
    const rlimit capped{pages * sysconf(_SC_PAGESIZE) + bytes, before_.rlim_max};
    REQUIRE(setrlimit(RLIMIT_AS, &capped) == 0);
  }
  MemoryCap(const MemoryCap&) = delete;
  MemoryCap& operator=(const MemoryCap&) = delete;
  ~MemoryCap() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};

}  // namespace dodiff::test
