// What calls of OpenBLAS need. Each call that is under way has a work buffer, which OpenBLAS maps when it has
// none free, and then keeps. If that fails it tries for ever or, in later versions, ends the program.
#pragma once

namespace dodiff::detail {

/// Call this when planning. It sets OpenBLAS to one thread, since its threaded routines allocate and their
/// bits depend on their number, and has it map its first buffer. Throws if there is no room for that.
void prepareBlas();

/// Keep one during each call. It waits for another to end if there is neither a free buffer nor room for one.
class BlasTurn {
 public:
  BlasTurn();
  BlasTurn(const BlasTurn&) = delete;
  BlasTurn& operator=(const BlasTurn&) = delete;
  ~BlasTurn();
};

}  // namespace dodiff::detail
