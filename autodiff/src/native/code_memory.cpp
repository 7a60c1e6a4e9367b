#include "native/code_memory.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace dodiff::detail {
namespace {

void* writablePages(std::size_t bytes) {
  return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

bool makeExecutable(void* pages, std::size_t bytes) {
  return mprotect(pages, bytes, PROT_READ | PROT_EXEC) == 0;
}

}  // namespace

bool CodeMemory::isAllowed() {
  void* page = writablePages(1);  // which is never touched, and so costs little
  if (page == MAP_FAILED) return false;
  const bool isAllowed = makeExecutable(page, 1);
  munmap(page, 1);
  return isAllowed;
}

CodeMemory::~CodeMemory() {
  if (!pages_.empty()) munmap(pages_.data(), pages_.size());
}

const FunctionAddress* CodeMemory::addFunction(const std::string& name, std::size_t begin, std::size_t end) {
  return &functions_.emplace_back(Function{name, begin, end}).address;
}

void CodeMemory::load(std::span<const std::uint8_t> code) {
  if (functions_.empty()) return;
  void* start = writablePages(code.size());
  if (start == MAP_FAILED) throw std::bad_alloc();
  pages_ = {static_cast<std::uint8_t*>(start), code.size()};
  std::ranges::copy(code, pages_.begin());
  if (!makeExecutable(start, code.size())) throw std::bad_alloc();
  for (Function& function : functions_)
    function.address = reinterpret_cast<FunctionAddress>(&pages_[function.begin]);
  // perf sets this for the programs that it starts. No other process leaves a file behind.
  if (secure_getenv("PERF_BUILDID_DIR") != nullptr) nameForPerf();
}

/// In the format and the place that perf reads, which is a folder that other users can write to.
void CodeMemory::nameForPerf() const {
  std::string lines;
  for (Function function : functions_) {
    std::ranges::replace(function.name, '\n', ' ');
    lines += fmt::format("{:x} {:x} dodiff: {}\n", reinterpret_cast<std::uintptr_t>(function.address),
                         function.end - function.begin, function.name);
  }
  const int file =
      open(fmt::format("/tmp/perf-{}.map", getpid()).c_str(),
           O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) return;
  struct stat status{};
  if (fstat(file, &status) == 0 && status.st_uid == geteuid() && status.st_nlink == 1) {
    [[maybe_unused]] const auto written = write(file, lines.data(), lines.size());  // the plan runs without
  }
  close(file);
}

}  // namespace dodiff::detail
