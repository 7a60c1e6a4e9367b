// The messages that pass between ranks.
//
// Each exchange opens with a roll call, in which every rank says what it has come for. Data follows only if
// all say the same. So a rank that fails, or ends, need only answer one roll call, whichever the others are
// at.
#pragma once

#include <array>
#include <functional>
#include <span>

#include <mpi.h>

#include "train/ranks.hpp"

namespace dodiff::detail {

/// Each call returns when its exchange is over, or throws a SharedFailure. One thread at a time may make
/// them.
class Channel {
 public:
  /// `pause` is called whenever there is nothing to do but wait.
  explicit Channel(std::function<void()> pause);

  int rank() const { return rank_; }
  int size() const { return size_; }

  std::vector<std::string> gather(const Meeting& meeting, std::string_view own);
  void sum(const Meeting& meeting, const NDArray& values);
  [[noreturn]] void fail(const std::string& message);

  /// Waits for the others' next exchange, which is the last.
  void close();

 private:
  enum class Errand : std::uint64_t { Gather, Sum, Fail, End };

  struct Answer {
    Errand errand;
    std::uint64_t label;
    std::uint64_t bytes;
    std::array<char, 104> purpose;
  };

  std::vector<Answer> rollCall(Errand errand, const Meeting& meeting, std::size_t bytes);
  void requireAgreement(const std::vector<Answer>& answers, std::string_view ownMessage);
  std::vector<std::string> broadcastEach(std::span<const std::uint64_t> sizes, std::string_view own) noexcept;
  void sumPiece(DataType type, std::byte* values, std::size_t bytes) noexcept;
  void await(std::span<MPI_Request> requests) noexcept;

  std::function<void()> pause_;
  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0, size_ = 1;
  std::vector<std::byte> received_;
  std::string whyClosed_;  // empty while it is open
};

}  // namespace dodiff::detail
