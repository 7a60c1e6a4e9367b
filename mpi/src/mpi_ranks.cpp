#include "mpi_ranks.hpp"

#include <utility>

namespace dodiff::detail {

MpiRanks::MpiRanks(bool hasThread, std::chrono::microseconds nap) : nap_(nap) {
  if (hasThread && size() > 1) thread_ = std::thread([this] { work(); });
}

void MpiRanks::pause() {
  if (isAwaited_) return std::this_thread::yield();
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, nap_, [&] { return isAwaited_.load(); });
}

void MpiRanks::doNextSum(std::unique_lock<std::mutex>& lock) {
  const Sum sum = std::move(sums_.front());
  sums_.pop_front();
  if (failure_) return;
  isBusy_ = true;
  lock.unlock();
  std::exception_ptr failure;
  try {
    channel_.sum(sum.meeting, sum.values);
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  failure_ = failure;
  isBusy_ = false;
  changed_.notify_all();
}

void MpiRanks::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return isClosing_ || (!isAwaited_ && !sums_.empty()); });
    if (isClosing_) return;
    doNextSum(lock);
  }
}

void MpiRanks::startSum(const Meeting& meeting, const NDArray& values) {
  constexpr std::int64_t fewNumbers = 16384;  // which take less time than to wake a thread
  const std::scoped_lock lock(mutex_);
  sums_.push_back({meeting, values});
  if (values.elementCount() < fewNumbers) return;
  isAwaited_ = false;
  changed_.notify_all();
}

std::exception_ptr MpiRanks::failureOfSums() {
  std::unique_lock lock(mutex_);
  isAwaited_ = true;
  if (isBusy_) changed_.notify_all();
  changed_.wait(lock, [&] { return !isBusy_; });
  while (!sums_.empty()) doNextSum(lock);
  return std::exchange(failure_, {});
}

void MpiRanks::finishSums() {
  if (const std::exception_ptr failure = failureOfSums()) std::rethrow_exception(failure);
}

std::vector<std::string> MpiRanks::gather(const Meeting& meeting, std::string_view own) {
  finishSums();
  return channel_.gather(meeting, own);
}

void MpiRanks::fail(const std::string& message) {
  finishSums();
  channel_.fail(message);
}

void MpiRanks::close() {
  failureOfSums();  // the others have that too, and this rank is ending
  channel_.close();
  {
    const std::scoped_lock lock(mutex_);
    isClosing_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

}  // namespace dodiff::detail
