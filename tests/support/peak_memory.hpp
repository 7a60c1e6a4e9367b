#pragma once

#include <cstdint>
#include <fstream>
#include <stdexcept>
#include <string>

namespace dodiff::test {

/// By how many bytes the process's resident memory rose at most while `work` ran.
template <class Work>
std::int64_t riseOfMemoryIn(const Work& work) {
  const auto peak = [] {
    std::ifstream status("/proc/self/status");
    std::string word;
    while (status >> word && word != "VmHWM:") {
    }
    std::int64_t kilobytes = 0;
    if (!(status >> kilobytes)) throw std::runtime_error("the peak of memory cannot be read");
    return 1024 * kilobytes;
  };
  if (!(std::ofstream("/proc/self/clear_refs") << "5" << std::flush))
    throw std::runtime_error("the peak of memory cannot be reset");
  const std::int64_t before = peak();
  work();
  return peak() - before;
}

}  // namespace dodiff::test
