#include "autodiff/frames.hpp"

#include "program/back_end.hpp"

namespace dodiff::detail {

Frames::Loan Frames::take(std::size_t bytes) {
  // So one large evaluation does not keep its memory for ever.
  constexpr int mostSmallUses = 256;
  Loan loan;
  idle_.empty() ? loan.resize(1) : loan.splice(loan.begin(), idle_, idle_.begin());
  Frame& frame = loan.front();
  frame.smallUses = bytes < frame.bytes / 4 ? frame.smallUses + 1 : 0;
  if (!frame.memory || frame.bytes < bytes || frame.smallUses > mostSmallUses) {
    frame = {};  // first, so that the two never exist together
    frame = {allocateFrame(bytes), bytes};
  }
  return loan;
}

void Frames::putBack(Loan loan) {
  constexpr std::size_t mostIdle = 8;
  idle_.splice(idle_.begin(), loan);
  if (idle_.size() > mostIdle) idle_.pop_back();
}

}  // namespace dodiff::detail
