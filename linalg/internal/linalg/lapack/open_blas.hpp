// What calls of the library's own copy of OpenBLAS need. Each call that is under way has a work buffer.
// dodiff provides those, since OpenBLAS's allocator retries for ever when there is no memory, and in a serial
// build may give one buffer to two threads.
#pragma once

namespace dodiff::detail {

struct BlasBuffer;

/// Call this when planning. It starts OpenBLAS and maps the first buffer. Throws if there is no room for
/// that.
void prepareBlas();

/// Keep one during each call. It takes a free buffer, or maps another. With no room for that, it waits for
/// the call that has the first buffer.
class BlasTurn {
 public:
  BlasTurn();
  BlasTurn(const BlasTurn&) = delete;
  BlasTurn& operator=(const BlasTurn&) = delete;
  ~BlasTurn();

 private:
  BlasBuffer* buffer_;
};

}  // namespace dodiff::detail
