#include "cpu/routine.hpp"

#include <algorithm>
#include <atomic>
#include <ranges>
#include <typeinfo>

#include "cpu/kernels.hpp"
#include "cpu/native_kernels.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/errors/fail.hpp"
#include "memory/edits.hpp"
#include "memory/memory.hpp"

namespace dodiff::detail {
namespace {

/// A copy is named after the variable that it writes, or else the leaf that it reads.
const Variable* variableOf(const Program& program, const Instruction& instruction) {
  if (instruction.node != nullptr) return instruction.node->outputs[0];
  const Variable* target = program.values[instruction.outputs[0]].variable;
  return target != nullptr ? target : program.values[program.rootOf(instruction.inputs[0])].variable;
}

/// What is kept of a step beside its kernel.
struct Parts {
  Subroutines bodies;
  bool isNativeControl = false;
  std::shared_ptr<const ScalarStep> scalars, scalarEdit;
};

void addControlCall(Instruction& instruction, const Surroundings& around, Parts& parts) {
  Step& step = *instruction.kernel.step;
  parts.isNativeControl = around.native != nullptr &&
                          located(instruction.node->site, [&] { return suitsNativeCode(step); }, Inner::Keep);
  if (auto* scan = std::get_if<ScanStep>(&step.work); scan != nullptr && !parts.isNativeControl)
    findFollowers(*scan, step.bodies[0]);
  for (Body& body : step.bodies) {
    const auto compile = [&] {
      return Subroutine(std::move(body), {around.native, true, parts.isNativeControl});
    };
    parts.bodies.push_back(located(instruction.node->site, compile, Inner::Keep));
  }
  addHostCall(instruction.kernel, parts.bodies, nullptr);
  if (!parts.isNativeControl || around.isInlined) return;
  const auto write = [&] { addNativeControl(instruction, parts.bodies, *around.native->assembler); };
  located(instruction.node->site, write, Inner::Keep);
}

/// Makes each of the program's kernels a call. Returns the parts of those that have any, by their first
/// outputs.
std::unordered_map<ValueId, Parts> addCalls(Program& program, const Surroundings& around) {
  std::unordered_map<ValueId, Parts> parts;
  copyLeafResults(program);
  ScalarSteps scalars;
  if (around.native != nullptr && program.passes.fuse)
    scalars = joinSmallSteps(program, around.native->recipes, around.isBody);
  for (Instruction& instruction : program.instructions) {
    const ValueId key = instruction.outputs[0];
    if (const auto small = scalars.extract(key)) {
      addNativeCall(instruction, *small.mapped(), *around.native);
      if (around.isInlined) parts[key].scalars = small.mapped();
    } else if (instruction.kernel.step && !instruction.kernel.step->bodies.empty()) {
      addControlCall(instruction, around, parts[key]);
    } else if (around.native != nullptr) {
      if (around.isInlined && !editsOf(instruction).empty())
        parts[key].scalarEdit = unrolledEdit(program, instruction, around.native->recipes);
      VectorLoops writer(*around.native, program, instruction);
      addHostCall(instruction, writer);
    } else {
      addHostCall(instruction.kernel);
    }
  }
  if (program.checksNonFinite) guardAgainstNonFinite(program);
  scheduleUpdates(program);
  for (Instruction& instruction : program.instructions)
    addHostCall(instruction.kernel);  // the copies that that adds
  return parts;
}

}  // namespace

/// The names of a gradient's nodes mean little, so it adds the op that they came from.
void failIn(const Node& node, const Error& error) {
  if (node.origin == nullptr || typeid(error) != typeid(Error)) rethrowAt(node.site, error, Inner::Keep);
  const Node& forward = forwardNodeOf(node);
  const auto lock = forward.outputs.front()->graph->lock();  // for its name
  located(node.site, [&] {
    fail("{}; this is in the backward pass of op {}, which made \"{}\"{}", error.what(), forward.op->opName(),
         forward.outputs.front()->name, atLine(forward.site.location));
  });
}

Routine::~Routine() = default;

Routine::Routine(Program program, const Surroundings& surroundings) {
  auto parts = addCalls(program, surroundings);
  const Storage storage = assignStorage(program);

  arenaBytes_ = storage.arenaBytes;
  liveBytes_ = storage.liveBytes;
  prologueSteps_ = program.prologueSteps;
  std::unordered_multimap<ValueId, std::size_t> outputIndex;
  for (const ValueId id : program.outputs) {
    outputIndex.emplace(program.rootOf(id), outputs_.size());
    outputs_.push_back({program.values[id].type, storage.offsets[program.rootOf(id)]});
  }

  std::unordered_map<ValueId, std::size_t> feedIndex;
  for (const ValueId id : program.feeds) {
    feedIndex.emplace(id, feeds_.size());
    feeds_.push_back({program.values[id].variable, program.values[id].type});
  }
  const auto addSlot = [&](ValueId id, bool isRead) {
    const ValueId root = program.rootOf(id);
    const Value& value = program.values[root];
    Address address{value.source == Value::Source::Computed, storage.offsets[root], nullptr};
    if (value.source == Value::Source::Fed) {
      feeds_[feedIndex.at(root)].slots.push_back(slots_.size());
    } else if (value.array) {
      if (value.source == Value::Source::Stored &&
          value.variable == value.variable->graph->runContext().runs && isRead) {
        runs_ = static_cast<std::int64_t*>(const_cast<void*>(rawData(*value.array)));
        runNumberSlots_.push_back(slots_.size());
      }
      address.fixed = const_cast<void*>(rawData(arrays_.emplace_back(*value.array)));
    }
    for (auto [output, end] = outputIndex.equal_range(root); output != end; ++output)
      outputs_[output->second].slots.push_back(slots_.size());
    slots_.push_back(address);
  };
  for (Instruction& instruction : program.instructions) {
    const auto found = parts.find(instruction.outputs[0]);
    Parts own = found == parts.end() ? Parts() : std::move(found->second);
    const std::size_t firstOutput = slots_.size() + instruction.inputs.size();
    steps_.push_back({std::move(instruction.kernel.run), slots_.size(), firstOutput,
                      firstOutput + instruction.outputs.size(), storage.scratchOffsets[steps_.size()],
                      instruction.node, instruction.kernel.canFail, std::move(own.bodies),
                      own.isNativeControl, surroundings.isInlined ? instruction.kernel.step : nullptr,
                      std::move(own.scalars), std::move(own.scalarEdit)});
    made_.push_back({variableOf(program, instruction), program.values[instruction.outputs[0]].type,
                     std::move(instruction.fused), instruction.inputs.empty()});
    for (const ValueId id : instruction.inputs) addSlot(id, true);
    for (const ValueId id : instruction.outputs) addSlot(id, false);
  }
  for (const std::size_t after : std::views::reverse(program.undoAfter)) {
    undoing_.emplace_back(after, std::move(steps_.back()));
    steps_.pop_back();
  }
}

std::size_t Routine::frameBytes() const { return arenaBytes_ + alignedSize(slots_.size() * sizeof(void*)); }

void** Routine::tableOf(void* frame) const {
  return reinterpret_cast<void**>(static_cast<std::byte*>(frame) + arenaBytes_);
}

std::span<const Routine::Call> Routine::prologue() const { return std::span(steps_).first(prologueSteps_); }

std::span<const Routine::Call> Routine::afterPrologue() const {
  return std::span(steps_).subspan(prologueSteps_);
}

bool Routine::canFail() const { return std::ranges::any_of(steps_, &Call::canFail); }

PlanDescription Routine::describe() const {
  PlanDescription description{{}, arenaBytes_, liveBytes_};
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const Node* node = steps_[i].node;
    PlanStep& step = description.steps.emplace_back(
        PlanStep{{made_[i].keeps ? "keep" : "copy"}, made_[i].variable->name, made_[i].type, false, {}});
    if (node == nullptr) continue;
    step.opNames.clear();
    for (const Node* each : made_[i].fused.empty() ? std::vector{node} : made_[i].fused)
      step.opNames.emplace_back(each->op->opName());
    for (const Subroutine& body : steps_[i].bodies) step.bodies.push_back(body.describe());
    step.backward = node->origin != nullptr;
    step.location = forwardNodeOf(*node).site.location;
  }
  return description;
}

void Routine::open(void* frame) const {
  std::ranges::transform(slots_, tableOf(frame), [&](const Address& address) {
    return address.inFrame ? static_cast<std::byte*>(frame) + address.offset : address.fixed;
  });
}

void Routine::bind(void* frame, std::size_t feed, const void* data) const {
  for (const std::size_t slot : feeds_[feed].slots) tableOf(frame)[slot] = const_cast<void*>(data);
}

void Routine::redirect(void* frame, std::size_t output, void* to) const {
  for (const std::size_t slot : outputs_[output].slots) tableOf(frame)[slot] = to;
}

const void* Routine::addressOf(void* frame, std::size_t output) const {
  return tableOf(frame)[outputs_[output].slots.front()];
}

void Routine::runPrologue(void* frame, PlanStep* timed) const {
  runSteps(0, prologueSteps_, frame, timed, nullptr);
}

void Routine::run(void* frame, PlanStep* timed, Instants* instants) const {
  if (runs_ == nullptr) return runOrUndo(frame, timed, instants);
  // The count is taken atomically, not left to an update, so that concurrent runs draw differently.
  const std::atomic_ref runs(*runs_);
  std::int64_t number = runs++;
  for (const std::size_t slot : runNumberSlots_) tableOf(frame)[slot] = &number;
  try {
    runOrUndo(frame, timed, instants);
  } catch (...) {
    std::int64_t unlessOvertaken = number + 1;
    runs.compare_exchange_strong(unlessOvertaken, number);
    throw;
  }
}

inline void Routine::call(const Call& step, void* frame, PlanStep* timed) const {
  void* const* table = tableOf(frame);
  try {
    step.run({table + step.firstInput, table + step.firstOutput,
              static_cast<std::byte*>(frame) + step.scratchOffset, timed});
  } catch (const Error& error) {
    if (step.node == nullptr) throw;
    failIn(*step.node, error);
  }
}

void Routine::runOrUndo(void* frame, PlanStep* timed, Instants* instants) const {
  if (undoing_.empty()) return runSteps(prologueSteps_, steps_.size(), frame, timed, instants);
  std::size_t done = 0;
  try {
    for (; done < steps_.size(); ++done) {
      runSteps(done, done + 1, frame, timed, instants);
      if (instants != nullptr && done + 1 < steps_.size()) instants->pop_back();  // the next step's start
    }
  } catch (...) {
    for (const auto& [after, step] : undoing_) {
      if (after <= done) call(step, frame, nullptr);
    }
    throw;
  }
}

void Routine::runSteps(std::size_t begin, std::size_t end, void* frame, PlanStep* timed,
                       Instants* instants) const {
  if (timed == nullptr && instants == nullptr) {
    for (const Call& step : std::span(steps_).subspan(begin, end - begin)) call(step, frame, nullptr);
    return;
  }
  auto start = std::chrono::steady_clock::now();
  for (std::size_t i = begin; i < end; ++i) {
    if (instants != nullptr) instants->push_back(start);
    call(steps_[i], frame, timed == nullptr ? nullptr : &timed[i]);
    const auto before = std::exchange(start, std::chrono::steady_clock::now());
    if (timed == nullptr) continue;
    ++timed[i].calls;
    timed[i].seconds += std::chrono::duration<double>(start - before).count();
  }
  if (instants != nullptr) instants->push_back(start);
}

}  // namespace dodiff::detail
