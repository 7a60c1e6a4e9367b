// Sharing work among the library's threads.
#pragma once

#include <algorithm>
#include <cstdint>

namespace dodiff::detail {

/// A range of items cut into tasks, of which there are more for more threads. So an item's result must not
/// depend on which others share its task.
class Tasks {
 public:
  /// No items.
  Tasks() = default;

  /// Tasks of at least `grain` items (but for the last), for as many threads as threadCount() now gives.
  /// Starts those threads, so that run() has nothing to allocate.
  Tasks(std::int64_t items, std::int64_t grain);

  /// The same cut for any number of threads, for tasks whose partial sums are added up.
  static Tasks ofFixedCut(std::int64_t items, std::int64_t grain);

  /// One task, on the calling thread. Only such a task may throw.
  static Tasks serial(std::int64_t items) { return {items, items}; }

  /// How many tasks there are, and which of them starts at an item: for scratch memory of each one's own.
  std::int64_t count() const { return count_; }
  std::int64_t indexOf(std::int64_t begin) const { return begin / size_; }

  /// Calls `work(begin, end)` for each task, and returns when all are done. While another caller has the
  /// workers, this one does its tasks alone.
  template <class Work>
  void run(const Work& work) const {
    if (count_ == 1) return work(std::int64_t{0}, items_);
    const auto task = [&](std::int64_t index) { work(index * size_, std::min(items_, (index + 1) * size_)); };
    share([](const void* context, std::int64_t index) { (*static_cast<decltype(&task)>(context))(index); },
          &task);
  }

 private:
  Tasks(std::int64_t items, std::int64_t grain, std::int64_t most);

  void share(void (*task)(const void* context, std::int64_t index), const void* context) const;

  std::int64_t items_ = 0;
  std::int64_t size_ = 0;
  std::int64_t count_ = 0;
  int threads_ = 1;
};

/// How many items of `cost` element operations each make a task worth handing to another thread.
constexpr std::int64_t grainFor(std::int64_t cost) {
  constexpr std::int64_t taskCost = 16384;
  return std::max<std::int64_t>(1, taskCost / std::max<std::int64_t>(1, cost));
}

}  // namespace dodiff::detail
