// Counts calls of malloc and its relatives, on every thread and in every library, OpenBLAS included.

#include <atomic>
#include <cerrno>
#include <cstddef>

#include "op_table/table.hpp"

namespace {

std::atomic<int> allocations = 0;

int allocationsIn(const std::function<void()>& action) {
  const int before = allocations;
  action();
  return allocations - before;
}

template <class T>
T counted(T result) {
  ++allocations;
  return result;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name)
extern "C" {
void* __libc_malloc(std::size_t);
void* __libc_calloc(std::size_t, std::size_t);
void* __libc_realloc(void*, std::size_t);
void* __libc_memalign(std::size_t, std::size_t);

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
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name)

TEST_CASE("the counter sees the library's allocations") {
  const Shape shape{4};
  CHECK(allocationsIn([&] { NDArray::zeros(shape); }) == 2);  // the buffer, and its owner
}

TEST_CASE("a training step allocates nothing") {
  const ThreadCount count(GENERATE(1, 2, 5));
  const std::int64_t width = GENERATE(7, 300);
  Classifier model(130, width);
  Plan plan = model.sd.compile(
      {.feeds = model.feeds, .outputs = {model.loss}, .updates = minimize(model.loss, Adam{})});
  plan.run();
  const auto first = plan.output(0).item<float>();
  const NDArray batch = model.feeds.at("x").dup();
  float last = first;
  CHECK(allocationsIn([&, name = std::string("x")] {
          for (int step = 0; step < 10; ++step) {
            plan.bind(name, batch);
            plan.run();
            last = plan.output(0).item<float>();
          }
        }) == 0);
  CHECK(last < first);
}

TEST_CASE("no op allocates, nor does its gradient") {
  for (const Row& row : allRows()) {
    for (const DataType type : row.types) {
      Instance instance(row, type, row.cases.back(), Leaves::KnownSizes);
      Plan plan = instance.sd.compile(
          {.feeds = instance.feeds, .outputs = instance.resultAndGradients(), .training = true});
      plan.run();
      CAPTURE(row.name, type);
      CHECK(allocationsIn([&] { plan.run(); }) == 0);
    }
  }
}
