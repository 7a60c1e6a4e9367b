#include "cpu/kernels.hpp"

#include <algorithm>
#include <cstring>

#include "autodiff/prepared_op.hpp"
#include "cpu/array_kernels.hpp"
#include "cpu/epilogue_kernels.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/tiles/tile_program.hpp"
#include "linalg/walk/strided_copy.hpp"
#include "memory/edits.hpp"

namespace dodiff::detail {

namespace {

/// Whether the program is one step of this kind, on whole arrays.
bool isOne(TileLayout::Step::Kind kind, const TileLayout& layout) {
  const TileLayout::Step& step = layout.steps.front();
  return layout.tile == layout.count && layout.steps.size() == 1 && layout.setup.empty() &&
         step.kind == kind && !step.perRow && layout.registerBytes == 0 &&
         std::ranges::all_of(layout.slots, [](const auto& slot) { return slot.offset == 0; });
}

/// A program of one call needs no interpreter.
std::function<void(const Buffers&)> runOf(TileProgram program) {
  const TileLayout& layout = program.layout();
  const TileLayout::Step& step = layout.steps.front();
  if (!isOne(TileLayout::Step::Kind::Map, layout)) {
    return [program = std::move(program)](const Buffers& buffers) {
      program({buffers.inputs, buffers.outputs, buffers.scratch});
    };
  }
  std::array<std::size_t, maxElementInputs> places{};
  std::ranges::transform(step.operands, places.begin(),
                         [&](std::size_t slot) { return layout.slots[slot].index; });
  return [loop = step.loop, count = layout.count, repeated = step.repeated, places,
          output = layout.slots[step.result].index](const Buffers& buffers) {
    const std::array operands = {buffers.inputs[places[0]], buffers.inputs[places[1]],
                                 buffers.inputs[places[2]]};
    loop(count, buffers.outputs[output], operands.data(), repeated);
  };
}

Kernel hostCallOf(TileProgram program, bool canFail) {
  Kernel kernel{
      .scratchBytes = program.scratchBytes(), .inPlace = inPlaceOf(program.layout()), .canFail = canFail};
  kernel.run = runOf(std::move(program));
  return kernel;
}

/// Gives the instruction the inputs and outputs of its one written loop, so that the call only hands them on.
void makeLoneLoop(Instruction& instruction, const TileLayout& layout) {
  const TileLayout::Loop& loop = layout.loops.front();
  const auto indexOf = [&](std::size_t slot) { return layout.slots[slot].index; };
  ValueList inputs;
  ValueList outputs;
  Kernel kernel{[entry = loop.entry, count = layout.count](const Buffers& buffers) {
    reinterpret_cast<WrittenLoop>(*entry)(buffers.inputs, buffers.outputs, nullptr, count);
  }};
  for (const std::size_t slot : loop.inputs) inputs.add(instruction.inputs[indexOf(slot)]);
  for (const std::size_t slot : loop.outputs) {
    outputs.add(instruction.outputs[indexOf(slot)]);
    ArgSet& overwritten = kernel.inPlace.emplace_back();
    for (std::size_t i = 0; i < loop.inputs.size(); ++i) {
      if (layout.mayOverwrite(indexOf(slot), indexOf(loop.inputs[i]))) overwritten.add(i);
    }
  }
  instruction.inputs = std::move(inputs);
  instruction.outputs = std::move(outputs);
  instruction.kernel = std::move(kernel);
}

Kernel hostCallOf(const ProductSpec& product) {
  const MatrixProduct multiply(product);
  const auto run = [multiply](const Buffers& buffers) {
    multiply(buffers.outputs[0], buffers.inputs[0], buffers.inputs[1], buffers.scratch);
  };
  return {.run = run, .scratchBytes = multiply.scratchBytes()};
}

Kernel hostCallOf(const MoveStep& move) {
  return {[move](const Buffers& buffers) { copyBytes(buffers.inputs[0], move.bytes, buffers.outputs[0]); }};
}

Kernel hostCallOf(const CopyStep& step) {
  struct Prepared {
    StridedCopy copy;
    std::size_t input, output;
    std::optional<std::size_t>
        offset;  // in the output, if the part is the input's start, and stays in one piece
  };
  Kernel kernel;
  std::vector<Prepared> parts;
  for (const auto& [type, input, from, output, to] : step.parts) {
    std::optional<std::size_t> offset;
    if (step.zeroedBytes == 0 && output == 0 && Walk(type.shape, from).isStraight() &&
        Walk(type.shape, to).isContiguous())
      offset = byteCount({to.offset}, type.dataType);
    parts.push_back({{type.dataType, type.shape, from, to}, input, output, offset});
    const bool joins = step.parts.back().input != step.parts.front().input;
    if (offset && joins) kernel.inputsInside.emplace_back(input, *offset);
  }
  kernel.keepsStart = parts.size() == 1 && parts[0].input == 0 && parts[0].offset == 0;
  if (kernel.keepsStart) kernel.inPlace = {ArgSet::only(0)};
  kernel.run = [parts = std::move(parts), zeroed = step.zeroedBytes](const Buffers& buffers) {
    if (zeroed != 0) std::memset(buffers.outputs[0], 0, zeroed);
    for (const auto& [copy, input, output, offset] : parts) {
      if (!offset || buffers.inputs[input] != buffers.output<std::byte>() + *offset)
        copy(buffers.inputs[input], buffers.outputs[output]);
    }
  };
  return kernel;
}

Kernel hostCallOf(const SumSpec& sum) {
  const Summation summation(sum);
  const auto run = [summation](const Buffers& buffers) {
    summation(buffers.outputs[0], buffers.inputs[0], buffers.scratch);
  };
  return {.run = run, .scratchBytes = summation.scratchBytes()};
}

Kernel hostCallOf(const AttentionSpec& spec) {
  const Attention attend(spec);
  const auto run = [attend](const Buffers& buffers) {
    attend({buffers.inputs, buffers.outputs, buffers.scratch});
  };
  return {.run = run, .scratchBytes = attend.scratchBytes()};
}

Kernel hostCallOf(const PackStep& step) {
  return {
      [pack = Packer(step.product)](const Buffers& buffers) { pack(buffers.inputs[0], buffers.outputs[0]); }};
}

/// No plan reads the array meanwhile: each has come through such a step, and no source may change while one
/// runs.
Kernel hostCallOf(const KeptStep& step) {
  const auto routine = std::make_shared<const Routine>(step.program, Surroundings());
  const auto run = [routine, sources = step.sources, kept = step.kept](const Buffers& buffers) {
    std::uint64_t stamp = 1;
    for (const Variable* source : sources) stamp += source->version;
    if (kept->stamp == stamp) return;
    const std::scoped_lock lock(kept->mutex);
    if (kept->stamp == stamp) return;
    routine->open(buffers.scratch);
    routine->run(buffers.scratch, nullptr);
    kept->stamp = stamp;
  };
  return {.run = run, .scratchBytes = routine->frameBytes()};
}

Kernel hostCallOf(const ArrayStep& step) {
  return std::visit([](const auto& work) { return hostCallOf(work); }, step);
}

}  // namespace

std::vector<ArgSet> inPlaceOf(const TileLayout& layout) {
  std::vector<ArgSet> inPlace;
  for (const TileLayout::Slot& output : layout.slots) {
    if (output.home != TileLayout::Slot::Home::Output) continue;
    inPlace.resize(std::max(inPlace.size(), output.index + 1));
    for (const TileLayout::Slot& input : layout.slots) {
      if (input.home == TileLayout::Slot::Home::Input && input.streams &&
          layout.mayOverwrite(output.index, input.index))
        inPlace[output.index].add(input.index);
    }
  }
  return inPlace;
}

void addHostCall(Kernel& kernel, const Subroutines& bodies, LoopWriter* writer) {
  if (kernel.run) return;
  const auto ofStep = [&](const auto& work) {
    if constexpr (requires { hostCallOf(work, bodies, kernel.step->edits); }) {
      return hostCallOf(work, bodies, kernel.step->edits);
    } else if constexpr (requires { hostCallOf(work, bodies); }) {
      return hostCallOf(work, bodies);
    } else if constexpr (requires { hostCallOf(work, writer); }) {
      return hostCallOf(work, writer);
    } else {
      return hostCallOf(work);
    }
  };
  Kernel call = kernel.step    ? std::visit(ofStep, kernel.step->work)
                : kernel.tiles ? hostCallOf(TileProgram(*kernel.tiles), kernel.tiles->canFail())
                               : hostCallOf(*kernel.product);
  if (kernel.step) allowInPlace(kernel.step->edits, call.inPlace);
  call.step = std::move(kernel.step);
  kernel = std::move(call);
}

void addHostCall(Instruction& instruction, LoopWriter& writer) {
  Kernel& kernel = instruction.kernel;
  if (!kernel.tiles || kernel.step || kernel.run) return addHostCall(kernel, {}, &writer);
  TileProgram program(*kernel.tiles, {}, &writer);
  if (isOne(TileLayout::Step::Kind::Chain, program.layout()))
    return makeLoneLoop(instruction, program.layout());
  kernel = hostCallOf(std::move(program), kernel.tiles->canFail());
}

void addHostCall(Kernel& kernel) { addHostCall(kernel, {}, nullptr); }

void runPrepared(const DifferentialFunction& op, InputArrays inputs, OutputArrays outputs) {
  Types inputTypes;
  Types outputTypes;
  std::vector<const void*> from;
  std::vector<void*> to;
  for (const NDArray& input : inputs) {
    inputTypes.push_back({input.dataType(), input.shape()});
    from.push_back(rawData(input));
  }
  for (const NDArray& output : outputs) {
    outputTypes.push_back({output.dataType(), output.shape()});
    to.push_back(writableData(output));
  }
  const std::vector<const NDArray*> noConstants(inputs.size());
  Kernel kernel = kernelOf(op, Access::traits(op), {inputTypes, outputTypes, noConstants});
  if (kernel.isView()) return copyValues(inputs[0], outputs[0]);
  addHostCall(kernel);
  kernel.run({from.data(), to.data(), allocateBytes(kernel.scratchBytes).get()});
}

}  // namespace dodiff::detail
