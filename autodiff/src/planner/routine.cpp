#include "planner/routine.hpp"

#include <algorithm>

#include "linalg/array_access.hpp"
#include "planner/evaluate.hpp"
#include "planner/passes.hpp"

namespace dodiff::detail {

Routine::Routine(Program program) {
  foldConstants(program);
  prepareKernels(program);
  scheduleUpdates(program);
  const Storage storage = assignStorage(program);

  std::size_t slotCount = 0;
  for (const Instruction& each : program.instructions) slotCount += each.inputs.size() + each.outputs.size();
  tableBytes_ = alignedSize(slotCount * sizeof(void*));
  arenaBytes_ = storage.arenaBytes;

  std::unordered_map<ValueId, std::size_t> feedIndex;
  for (const ValueId id : program.feeds) {
    feedIndex.emplace(id, feeds_.size());
    feeds_.push_back({program.values[id].variable, program.values[id].type});
  }
  const auto addSlot = [&](ValueId id) {
    const ValueId root = program.rootOf(id);
    const Value& value = program.values[root];
    Address address{value.source == Value::Source::Computed, tableBytes_ + storage.offsets[root], nullptr};
    if (value.source == Value::Source::Fed) {
      feeds_[feedIndex.at(root)].slots.push_back(slots_.size());
    } else if (value.array) {
      address.fixed = const_cast<void*>(rawData(arrays_.emplace_back(*value.array)));
    }
    slots_.push_back(address);
  };
  for (Instruction& instruction : program.instructions) {
    steps_.push_back(
        {std::move(instruction.kernel.run), slots_.size(), slots_.size() + instruction.inputs.size(),
         tableBytes_ + storage.scratchOffsets[steps_.size()], instruction.node, instruction.kernel.canFail});
    std::ranges::for_each(instruction.inputs, addSlot);
    std::ranges::for_each(instruction.outputs, addSlot);
  }
  for (const ValueId id : program.outputs) {
    outputs_.push_back({program.values[id].type, tableBytes_ + storage.offsets[program.rootOf(id)]});
  }
}

bool Routine::canFail() const { return std::ranges::any_of(steps_, &Step::canFail); }

void Routine::open(void* frame) const {
  std::ranges::transform(slots_, static_cast<void**>(frame), [&](const Address& address) {
    return address.inFrame ? static_cast<std::byte*>(frame) + address.offset : address.fixed;
  });
}

void Routine::bind(void* frame, std::size_t feed, const void* data) const {
  for (const std::size_t slot : feeds_[feed].slots)
    static_cast<void**>(frame)[slot] = const_cast<void*>(data);
}

void Routine::run(void* frame) const {
  auto* const* table = static_cast<void* const*>(frame);
  for (const Step& step : steps_) {
    try {
      step.run({table + step.firstInput, table + step.firstOutput,
                static_cast<std::byte*>(frame) + step.scratchOffset});
    } catch (const Error& error) {
      rethrowAt(step.node->site, error, Inner::Keep);
    }
  }
}

}  // namespace dodiff::detail
