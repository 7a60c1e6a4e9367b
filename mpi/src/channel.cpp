// MPI's own errors end all ranks, and so does an exception in the middle of an exchange.

#include "channel.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "autodiff/fingerprint.hpp"
#include "linalg/array/array_access.hpp"

namespace dodiff::detail {
namespace {

/// MPI counts in int. This also bounds the memory for what is received.
constexpr std::size_t mostBytesAtOnce = 16 << 20;

}  // namespace

Channel::Channel(std::function<void()> pause) : pause_(std::move(pause)) {
  MPI_Comm_dup(MPI_COMM_WORLD, &communicator_);  // so that no message meets one of the user's
  MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(communicator_, &rank_);
  MPI_Comm_size(communicator_, &size_);
}

void Channel::await(std::span<MPI_Request> requests) noexcept {
  for (int isDone = 0;; pause_()) {
    MPI_Testall(static_cast<int>(requests.size()), requests.data(), &isDone, MPI_STATUSES_IGNORE);
    if (isDone != 0) return;
  }
}

std::vector<Channel::Answer> Channel::rollCall(Errand errand, const Meeting& meeting, std::size_t bytes) {
  if (!whyClosed_.empty()) throw SharedFailure(whyClosed_);
  Answer own{errand, hashed(meeting.label, meeting.purpose), bytes, {}};
  meeting.purpose.copy(own.purpose.data(), own.purpose.size() - 1);
  std::vector<Answer> answers(size_);
  std::array<MPI_Request, 1> request{};
  MPI_Iallgather(&own, sizeof own, MPI_BYTE, answers.data(), sizeof own, MPI_BYTE, communicator_,
                 request.data());
  await(request);
  return answers;
}

void Channel::requireAgreement(const std::vector<Answer>& answers, std::string_view ownMessage) {
  const auto rankOf = [&](auto answer) { return answer - answers.begin(); };
  if (const auto ended = std::ranges::find(answers, Errand::End, &Answer::errand); ended != answers.end()) {
    whyClosed_ = fmt::format("rank {} has ended, so the others cannot go on", rankOf(ended));
    if (ownMessage.empty()) throw SharedFailure(whyClosed_);
    throw SharedFailure(fmt::format("rank {}: {}", rank_, ownMessage));
  }
  if (const auto failed = std::ranges::find(answers, Errand::Fail, &Answer::errand);
      failed != answers.end()) {
    std::vector<std::uint64_t> sizes(size_);
    sizes[rankOf(failed)] = failed->bytes;
    const std::string message = broadcastEach(sizes, ownMessage)[rankOf(failed)];
    const bool isOfAll = std::ranges::count(answers, failed->label, &Answer::label) == size_;
    throw SharedFailure(isOfAll ? message : fmt::format("rank {}: {}", rankOf(failed), message));
  }
  const Answer& first = answers.front();
  const auto other = std::ranges::find_if(answers, [&](const Answer& each) {
    return each.errand != first.errand || each.label != first.label ||
           (each.errand == Errand::Sum && each.bytes != first.bytes);
  });
  if (other == answers.end()) return;
  if (other->purpose == first.purpose) {
    throw SharedFailure(
        fmt::format("ranks 0 and {} have come to {}, but for other variables or in other shapes",
                    rankOf(other), first.purpose.data()));
  }
  throw SharedFailure(fmt::format("the ranks are out of step: rank 0 has come to {}, and rank {} to {}",
                                  first.purpose.data(), rankOf(other), other->purpose.data()));
}

std::vector<std::string> Channel::broadcastEach(std::span<const std::uint64_t> sizes,
                                                std::string_view own) noexcept {
  std::vector<std::string> all(size_);
  std::vector<MPI_Request> requests;
  for (int root = 0; root < size_; ++root) {
    std::string& bytes = all[root];
    if (root == rank_) bytes = own;
    bytes.resize(sizes[root]);
    for (std::size_t at = 0; at < bytes.size(); at += mostBytesAtOnce) {
      MPI_Ibcast(&bytes[at], static_cast<int>(std::min(mostBytesAtOnce, bytes.size() - at)), MPI_BYTE, root,
                 communicator_, &requests.emplace_back());
    }
  }
  await(requests);
  return all;
}

std::vector<std::string> Channel::gather(const Meeting& meeting, std::string_view own) {
  const std::vector<Answer> answers = rollCall(Errand::Gather, meeting, own.size());
  requireAgreement(answers, {});
  std::vector<std::uint64_t> sizes(size_);
  std::ranges::transform(answers, sizes.begin(), &Answer::bytes);
  return broadcastEach(sizes, own);
}

/// A reduce-scatter and an all-gather. One rank adds up each slice, in a fixed order, and tells the others.
/// MPI_Allreduce promises neither that all ranks get the same bits, nor that a second run does.
void Channel::sumPiece(DataType type, std::byte* values, std::size_t bytes) noexcept {
  const auto startOf = [&](int rank) { return bytes / sizeOf(type) * rank / size_ * sizeOf(type); };
  const auto lengthOf = [&](int rank) { return static_cast<int>(startOf(rank + 1) - startOf(rank)); };
  std::byte* own = values + startOf(rank_);
  const auto ownBytes = static_cast<std::size_t>(lengthOf(rank_));
  received_.resize(std::max(received_.size(), (size_ - 1) * ownBytes));
  const auto receivedAt = [&](int step) { return received_.data() + (step - 1) * ownBytes; };
  for (const bool hasSum : {false, true}) {
    std::vector<MPI_Request> requests;
    for (int step = 1; step < size_; ++step) {
      const int from = (rank_ + size_ - step) % size_;
      const int to = (rank_ + step) % size_;
      MPI_Irecv(hasSum ? values + startOf(from) : receivedAt(step), lengthOf(hasSum ? from : rank_), MPI_BYTE,
                from, 0, communicator_, &requests.emplace_back());
      MPI_Isend(hasSum ? own : values + startOf(to), lengthOf(hasSum ? rank_ : to), MPI_BYTE, to, 0,
                communicator_, &requests.emplace_back());
    }
    await(requests);
    for (int step = 1; !hasSum && step < size_; ++step) addNumbers(type, receivedAt(step), ownBytes, own);
  }
}

void Channel::sum(const Meeting& meeting, const NDArray& values) {
  auto* data = static_cast<std::byte*>(writableData(values));
  const std::size_t bytes = byteCount(values);
  requireAgreement(rollCall(Errand::Sum, meeting, bytes), {});
  for (std::size_t at = 0; at < bytes; at += mostBytesAtOnce)
    sumPiece(values.dataType(), data + at, std::min(mostBytesAtOnce, bytes - at));
}

void Channel::fail(const std::string& message) {
  if (whyClosed_.empty()) requireAgreement(rollCall(Errand::Fail, {message}, message.size()), message);
  throw SharedFailure(message);
}

void Channel::close() {
  if (whyClosed_.empty()) rollCall(Errand::End, {}, 0);
  whyClosed_ = "MPI has been finalised";
}

}  // namespace dodiff::detail
