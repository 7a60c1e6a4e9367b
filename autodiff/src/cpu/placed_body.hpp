#pragma once

#include "cpu/subroutine.hpp"
#include "native/scalar_code.hpp"

namespace dodiff::detail {

/// A body, and where its frame and its parameters are in a native function.
class PlacedBody {
 public:
  PlacedBody(const Subroutine& body, const Place& frame) : body_(body), frame_(frame) {
    for (const Routine::Address& address : body.routine().slots()) {
      slots_.push_back(address.inFrame
                           ? frame + static_cast<std::int64_t>(address.offset)
                           : Place{Place::Base::Fixed, 0, reinterpret_cast<std::intptr_t>(address.fixed)});
    }
  }

  /// Null if no step reads the parameter.
  const TensorType* typeOf(std::size_t parameter) const {
    const Routine::Feed* feed = body_.feedOf(parameter);
    return feed == nullptr || feed->slots.empty() ? nullptr : &feed->type;
  }

  void bind(std::size_t parameter, const Place& place) {
    if (const Routine::Feed* feed = body_.feedOf(parameter)) {
      for (const std::size_t slot : feed->slots) slots_[slot] = place;
    }
  }

  std::span<const Routine::Call> prologue() const { return body_.routine().prologue(); }
  std::span<const Routine::Call> steps() const { return body_.routine().afterPrologue(); }

  std::span<const Place> placesOf(const Routine::Call& call) const {
    return std::span(slots_).subspan(call.firstInput, call.end - call.firstInput);
  }
  Place scratchOf(const Routine::Call& call) const {
    return frame_ + static_cast<std::int64_t>(call.scratchOffset);
  }

  const TensorType& resultType(std::size_t index) const { return body_.routine().outputs()[index].type; }
  Place result(std::size_t index) const { return slots_[body_.routine().outputs()[index].slots.front()]; }

 private:
  const Subroutine& body_;
  Place frame_;
  std::vector<Place> slots_;
};

}  // namespace dodiff::detail
