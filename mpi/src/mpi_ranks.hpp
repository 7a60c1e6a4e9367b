#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "channel.hpp"

namespace dodiff::detail {

/// The ranks of MPI_COMM_WORLD. MPI moves data only while it is being called, so a thread of its own does the
/// sums while the caller computes. It mostly sleeps, and leaves the processor to the caller.
class MpiRanks final : public Ranks {
 public:
  /// With no thread, the sums wait until they are finished. `nap` is how long the thread sleeps at a time.
  MpiRanks(bool hasThread, std::chrono::microseconds nap);

  int rank() const override { return channel_.rank(); }
  int size() const override { return channel_.size(); }

  std::vector<std::string> gather(const Meeting& meeting, std::string_view own) override;
  void startSum(const Meeting& meeting, const NDArray& values) override;
  void finishSums() override;
  [[noreturn]] void fail(const std::string& message) override;

  /// Tells the others that this rank ends. It must be called before the object is destroyed.
  void close();

 private:
  struct Sum {
    Meeting meeting;
    NDArray values;
  };

  /// Finishes them. Null if none has failed.
  std::exception_ptr failureOfSums();

  void work();
  void doNextSum(std::unique_lock<std::mutex>& lock);
  void pause();

  std::chrono::microseconds nap_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Sum> sums_;
  std::exception_ptr failure_;  // of a sum; those after it are dropped
  bool isBusy_ = false, isClosing_ = false;
  std::atomic<bool> isAwaited_ = true;  // the caller is not computing
  Channel channel_{[this] { pause(); }};
  std::thread thread_;
};

}  // namespace dodiff::detail
