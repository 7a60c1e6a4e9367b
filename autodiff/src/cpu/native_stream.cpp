#include "cpu/native_stream.hpp"

#include <algorithm>

#include "linalg/array/array_access.hpp"
#include "native/small_steps.hpp"
#include "native/speculation.hpp"

namespace dodiff::detail {
namespace {

/// The builder has handed such values on, unless one is looked up by an index.
ScalarCode withoutStoresIn(ScalarCode code, const Place& start, std::size_t bytes) {
  using enum ScalarInstruction::Operation;
  const auto isInside = [&](const ScalarInstruction& access) {
    return access.base == start.base && access.bits - static_cast<std::uint64_t>(start.offset) < bytes;
  };
  const auto looksUp = [&](const ScalarInstruction& instruction) {
    return instruction.operation == Load && instruction.operands[0] != noScalar && isInside(instruction);
  };
  if (std::ranges::any_of(code, looksUp)) return code;
  for (ScalarInstruction& instruction : code) {
    if (instruction.operation == Store && isInside(instruction))
      instruction = {Constant, instruction.type, {noScalar, noScalar, noScalar}};
  }
  return code;
}

}  // namespace

NativeStream::NativeStream(Assembler& assembler, const std::string& name, std::size_t scratchBytes)
    : assembler_(assembler) {
  assembler.begin(name, scratchBytes);
}

NativeStream::Finished NativeStream::finish() {
  flush();
  const NativeFunction function = assembler_.end();
  return {NativeCall{function.entry, {owned_, &owned_->failures}}, function.scratchBytes};
}

void NativeStream::flush(std::optional<Label> out) { assembler_.run(builder_.take(), out); }

std::uint32_t NativeStream::numberOf(Failure failure) {
  failure.nodes.insert(failure.nodes.end(), nodes_.begin(), nodes_.end());
  owned_->failures.push_back(std::move(failure));
  return owned_->failures.size();
}

Place NativeStream::newArray(const TensorType& type) {
  return Place::inScratch(assembler_.reserve(byteCount(type.shape, type.dataType)));
}

void NativeStream::copy(const TensorType& type, const Place& from, const Place& to, ScalarId keeps) {
  if (from != to && !isSmall(type)) {
    const auto move = [bytes = byteCount(type.shape, type.dataType)](const Buffers& buffers) {
      copyBytes(buffers.inputs[0], bytes, buffers.outputs[0]);
    };
    return call(keep(move), std::array{from, to}, 1, to);
  }
  const auto size = static_cast<std::int64_t>(sizeOf(type.dataType));
  for (std::int64_t i = 0; i < type.shape.elementCount() && from != to; ++i) {
    ScalarId value = builder_.load(type.dataType, from + i * size);
    if (keeps != noScalar)
      value = builder_.select(type.dataType, keeps, builder_.load(type.dataType, to + i * size), value);
    builder_.store(type.dataType, to + i * size, value);
  }
}

void NativeStream::add(const ScalarStep& step, std::span<const Place> inputs,
                       std::span<const Place> outputs) {
  using enum ScalarInstruction::Operation;
  std::vector<ScalarId> values(step.code.size(), noScalar);
  for (std::size_t id = 0; id < step.code.size(); ++id) {
    ScalarInstruction instruction = step.code[id];
    for (ScalarId& operand : instruction.operands) operand = operand == noScalar ? noScalar : values[operand];
    const auto [operation, base, type, operands, index, bits] = instruction;
    if (operation == Load) {
      values[id] = builder_.load(
          type, (base == Place::Base::Output ? outputs : inputs)[index] + instruction.place().offset,
          operands[0]);
    } else if (operation == Store) {
      builder_.store(type, outputs[index] + instruction.place().offset, operands[0], operands[1]);
    } else if (operation == Require) {
      builder_.require(operands[0], numberOf(step.failures[bits - 1]), operands[1]);
    } else {
      values[id] = builder_.merged(instruction);
    }
  }
}

void NativeStream::edit(const ScalarStep& step, std::span<const Place> inputs,
                        std::span<const Place> outputs) {
  // A value that was loaded from the array may be loaded again when it is needed, which must not be after a
  // store.
  if (std::ranges::count(step.code, ScalarInstruction::Operation::Store, &ScalarInstruction::operation) > 1)
    flush();
  add(step, inputs, outputs);
  flush();
}

bool NativeStream::callHost(const void* called, void* const* table, void* scratch, Mishap* mishap) {
  const auto& [run, inputs] = *static_cast<const Called*>(called);
  try {
    (*run)({table, table + inputs, scratch});
    return true;
  } catch (const std::exception&) {
    mishap->thrown = std::current_exception();
    return false;
  }
}

void NativeStream::call(const HostCall& run, std::span<const Place> places, std::size_t inputs,
                        const Place& scratch) {
  flush();
  assembler_.call(callHost, &owned_->called.emplace_back(Called{&run, inputs}), places, scratch,
                  numberOf({}));
}

void NativeStream::require(ScalarId condition, std::function<void(std::int64_t)> raise) {
  builder_.require(condition, numberOf({std::move(raise), {}}), condition);
}

void NativeStream::place(Label label) {
  flush();
  assembler_.place(label);
}

void NativeStream::jump(Label label) {
  flush();
  assembler_.jump(label);
}

void NativeStream::jumpUnless(ScalarId condition, Label label) {
  builder_.leaveUnless(condition);
  flush(label);
}

Place NativeStream::newPointer(const Place& place, std::size_t rows, std::int64_t rowBytes) {
  flush();
  return assembler_.newPointer(place, rows, rowBytes);
}

void NativeStream::loop(const Loop& loop, const std::function<void()>& write) {
  const Label end = label();
  flush();
  loops_.push_back({end, loop.isStraight});
  if (loop.isStraight) {
    write();
    const ScalarCode code = withoutStoresIn(builder_.take(), loop.frame, loop.frameBytes);
    const std::optional<ScalarCode> quicker = speculated(code);
    assembler_.repeat(quicker ? *quicker : code, loop.repetition, end);
    loops_.back() = {end, false, loops_.back().restarts || quicker};
  }
  // What has made one trip restart is likely to come again, so the rest of the loop stays here.
  if (!loop.isStraight || loops_.back().restarts) {
    const Label start = label();
    place(start);
    write();
    flush();
    assembler_.repeatFrom(start, loop.repetition);
  }
  loops_.pop_back();
  place(end);
}

bool NativeStream::restartIf(ScalarId condition) {
  if (loops_.empty() || !loops_.back().isStraight) return false;
  builder_.leaveUnless(builder_.negation(condition), Exit::Restart);
  return loops_.back().restarts = true;
}

void NativeStream::leaveUnless(ScalarId condition) {
  if (loops_.back().isStraight) return builder_.leaveUnless(condition);
  jumpUnless(condition, loops_.back().end);
}

}  // namespace dodiff::detail
