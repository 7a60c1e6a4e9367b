#include "planner/executable.hpp"

#include <algorithm>
#include <cstring>

#include "linalg/array/array_access.hpp"
#include "linalg/errors/fail.hpp"
#include "linalg/threads/thread_scratch.hpp"

namespace dodiff::detail {
namespace {

bool hasType(const NDArray& array, const TensorType& type) {
  return array.dataType() == type.dataType && array.shape() == type.shape;
}

/// Large arrays start on a page, so a frame starts half-way through one. A loop that loads and stores at the
/// same place in two pages is 8% slower: the processor first compares only the addresses' low bits.
std::shared_ptr<void> allocateFrame(std::size_t bytes) {
  constexpr std::size_t halfPage = 2048;
  std::shared_ptr<void> memory = allocateBytes(bytes + halfPage);
  return {memory, static_cast<std::byte*>(memory.get()) + halfPage};
}

}  // namespace

Executable::Executable(std::shared_ptr<const Routine> routine)
    : routine_(std::move(routine)),
      frame_(allocateFrame(routine_->frameBytes())),
      bound_(routine_->feeds().size()) {
  routine_->open(frame_.get());
  for (const auto& [type, offset, slots] : routine_->outputs()) {
    void* data = static_cast<std::byte*>(frame_.get()) + offset;
    outputs_.push_back(ArrayAccess::make(type.shape, type.dataType, {frame_, data}, false));
    std::memset(data, 0, byteCount(outputs_.back()));  // for whoever looks before the first run
  }
}

std::unique_ptr<Executable> Executable::clone() const {
  auto copy = std::make_unique<Executable>(routine_);
  for (std::size_t feed = 0; feed < bound_.size(); ++feed) copy->bind(feed, bound_[feed].array);
  return copy;
}

bool Executable::accepts(const Bindings& bindings) const {
  return std::ranges::all_of(routine_->feeds(), [&](const Routine::Feed& feed) {
    const auto found = bindings.find(feed.variable);
    return found != bindings.end() && hasType(found->second, feed.type);
  });
}

void Executable::bind(const Variable& placeHolder, const NDArray& array) {
  const auto& feeds = routine_->feeds();
  const auto found = std::ranges::find(feeds, &placeHolder, &Routine::Feed::variable);
  if (found != feeds.end()) bind(found - feeds.begin(), array);
}

void Executable::bind(const Bindings& bindings) {
  for (std::size_t feed = 0; feed < bound_.size(); ++feed)
    bind(feed, bindings.at(routine_->feeds()[feed].variable));
}

void Executable::bind(std::size_t feed, const NDArray& array) {
  const auto& [variable, type, slots] = routine_->feeds()[feed];
  if (!hasType(array, type)) {
    fail("bind: the plan was compiled for \"{}\" as {} {}, not {} {}; compile another", variable->name,
         type.dataType, type.shape, array.dataType(), array.shape());
  }
  // An output that is fed back in would be overwritten while it is being read.
  const bool staged = overlaps(rawData(array), byteCount(array), frame_.get(), routine_->frameBytes());
  Bound& bound = bound_[feed];
  if (staged && bound.staging.elementCount() == 0) bound.staging = allocateArray(type.shape, type.dataType);
  bound.staged = staged;
  bound.array = array;
  routine_->bind(frame_.get(), feed, rawData(staged ? bound.staging : array));
}

void Executable::unbind() {
  for (Bound& bound : bound_) bound.array = {};
}

void Executable::run(Instants* instants) {
  reserveThreadScratch();  // so that a lack of it cannot stop a run half-way
  for (const Bound& bound : bound_) {
    if (bound.staged) copyValues(bound.array, bound.staging);
  }
  routine_->run(frame_.get(), instants);
}

}  // namespace dodiff::detail
