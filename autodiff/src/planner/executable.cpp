#include "planner/executable.hpp"

#include <algorithm>
#include <cstring>

#include "autodiff/build.hpp"
#include "linalg/array_access.hpp"
#include "linalg/fail.hpp"

namespace dodiff::detail {
namespace {

bool hasType(const NDArray& array, const TensorType& type) {
  return array.dataType() == type.dataType && array.shape() == type.shape;
}

}  // namespace

Executable::Executable(std::shared_ptr<const CompiledProgram> compiled)
    : compiled_(std::move(compiled)), arena_(allocateBytes(compiled_->storage.arenaBytes)) {
  const auto& [program, storage] = *compiled_;
  std::unordered_map<ValueId, std::size_t> feedIndex;
  for (const ValueId id : program.feeds) {
    feedIndex.emplace(id, feeds_.size());
    feeds_.push_back({&program.values[id]});
  }

  for (const Instruction& instruction : program.instructions) {
    for (const ValueId id : instruction.inputs) {
      const auto feed = feedIndex.find(program.rootOf(id));
      if (feed != feedIndex.end()) feeds_[feed->second].slots.push_back(pointers_.size());
      pointers_.push_back(addressOf(id));
    }
    for (const ValueId id : instruction.outputs) pointers_.push_back(addressOf(id));
  }
  void* const* next = pointers_.data();
  for (const Instruction& instruction : program.instructions) {
    void* scratch = static_cast<std::byte*>(arena_.get()) + storage.scratchOffsets[steps_.size()];
    steps_.push_back({&instruction, {next, next + instruction.inputs.size(), scratch}});
    next += instruction.inputs.size() + instruction.outputs.size();
  }

  for (const ValueId id : program.outputs) {
    const auto& [dataType, shape] = program.values[id].type;
    outputs_.push_back(ArrayAccess::make(shape, dataType, {arena_, addressOf(id)}, false));
    std::memset(addressOf(id), 0, byteCount(shape, dataType));  // for whoever looks before the first run
  }
}

void* Executable::addressOf(ValueId id) const {
  const auto& [program, storage] = *compiled_;
  const ValueId root = program.rootOf(id);
  const Value& value = program.values[root];
  if (value.source == Value::Source::Computed)
    return static_cast<std::byte*>(arena_.get()) + storage.offsets[root];
  return value.array ? writableData(*value.array) : nullptr;
}

std::unique_ptr<Executable> Executable::clone() const {
  auto copy = std::make_unique<Executable>(compiled_);
  for (std::size_t i = 0; i < feeds_.size(); ++i) copy->bind(copy->feeds_[i], feeds_[i].array);
  return copy;
}

bool Executable::accepts(const Bindings& bindings) const {
  return std::ranges::all_of(feeds_, [&](const Feed& feed) {
    const auto bound = bindings.find(feed.value->variable);
    return bound != bindings.end() && hasType(bound->second, feed.value->type);
  });
}

void Executable::bind(const Variable& placeHolder, const NDArray& array) {
  const auto feed =
      std::ranges::find(feeds_, &placeHolder, [](const Feed& each) { return each.value->variable; });
  if (feed != feeds_.end()) bind(*feed, array);
}

void Executable::bind(const Bindings& bindings) {
  for (Feed& feed : feeds_) bind(feed, bindings.at(feed.value->variable));
}

void Executable::bind(Feed& feed, const NDArray& array) {
  const TensorType& type = feed.value->type;
  if (!hasType(array, type)) {
    fail("bind: the plan was compiled for \"{}\" as {} {}, not {} {}; compile another",
         feed.value->variable->name, type.dataType, type.shape, array.dataType(), array.shape());
  }
  // An output that is fed back in would be overwritten while it is being read.
  const bool staged = overlaps(rawData(array), byteCount(array), arena_.get(), compiled_->storage.arenaBytes);
  if (staged && feed.staging.elementCount() == 0) feed.staging = allocateArray(type.shape, type.dataType);
  feed.staged = staged;
  feed.array = array;
  for (const std::size_t slot : feed.slots)
    pointers_[slot] = const_cast<void*>(rawData(staged ? feed.staging : array));
}

void Executable::unbind() {
  for (Feed& feed : feeds_) feed.array = {};
}

void Executable::run() {
  for (const Feed& feed : feeds_) {
    if (feed.staged) copyValues(feed.array, feed.staging);
  }
  for (const Step& step : steps_) {
    try {
      step.instruction->kernel.run(step.buffers);
    } catch (const Error& error) {
      rethrowAt(step.instruction->node->site, error, Inner::Keep);
    }
  }
}

}  // namespace dodiff::detail
