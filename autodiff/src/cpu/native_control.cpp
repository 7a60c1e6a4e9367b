// Loops and branches as native code, with their bodies written into them. Values lie where the interpreter
// would have them, in each body's frame, but the addresses are part of the code. So a trip binds nothing.

#include <cstring>

#include "autodiff/nesting.hpp"
#include "cpu/native_stream.hpp"
#include "cpu/placed_body.hpp"
#include "linalg/array/array_access.hpp"
#include "native/small_steps.hpp"
#include "regions/while_loop.hpp"

namespace dodiff::detail {
namespace {

using Places = std::vector<Place>;

/// One use of a step that has bodies.
struct Site {
  const Step* step;
  const Subroutines& bodies;
  std::span<const Place> inputs, outputs;
  Place scratch;
};

/// The step if it is a trial that scalar code can tell to be idle, and else null.
const TrialStep* smallTrialOf(const Routine::Call& call) {
  const auto* trial = call.step ? std::get_if<TrialStep>(&call.step->work) : nullptr;
  if (trial == nullptr) return nullptr;
  const auto isUnrolled = [](const TensorType& type) { return isSmall(type); };
  const std::span inputs = trial->inputs;
  return std::ranges::all_of(inputs.first(trial->nudges.size()), isUnrolled) &&
                 std::ranges::all_of(inputs.subspan(call.bodies[0].parameterCount()), isUnrolled)
             ? trial
             : nullptr;
}

/// Whether it hands on a parameter that stays where it is.
bool changesNothing(const Routine::Call& call) {
  return call.step && std::holds_alternative<MoveStep>(call.step->work) && !call.step->edits.empty();
}

/// Whether both sides of a branch are so short, and so sure not to fail, that it is best to compute both.
bool isChoice(const Subroutines& sides) {
  constexpr std::size_t longestSide = 48;
  const auto callsOut = [](const ScalarInstruction& each) {
    return each.operation == ScalarInstruction::Operation::Call;
  };
  return std::ranges::all_of(sides, [&](const Subroutine& side) {
    const std::span steps = side.routine().afterPrologue();
    if (steps.size() != 1 || !steps[0].scalars) return steps.empty();
    const ScalarCode& code = steps[0].scalars->code;
    return !steps[0].canFail && code.size() <= longestSide && std::ranges::none_of(code, callsOut);
  });
}

/// Whether its usual path needs no label and no call.
bool isStraight(const Subroutine& body) {
  return std::ranges::all_of(body.routine().afterPrologue(), [](const Routine::Call& call) {
    if (!call.isNativeControl)
      return call.scalars != nullptr || smallTrialOf(call) != nullptr || changesNothing(call);
    requireStackForBody();
    return std::holds_alternative<BranchStep>(call.step->work) && call.step->edits.empty() &&
           (call.bodies.size() == 1 ? isStraight(call.bodies[0]) : isChoice(call.bodies));
  });
}

class ControlWriter {
 public:
  explicit ControlWriter(NativeStream& stream) : stream_(stream), scalars_(stream.scalars()) {}

  void write(const Site& site) {
    requireStackForBody();
    const Step& step = *site.step;
    if (const auto* scan = std::get_if<ScanStep>(&step.work)) return write(*scan, site);
    if (const auto* loop = std::get_if<WhileStep>(&step.work)) return write(*loop, site);
    write(std::get<BranchStep>(step.work), site);
  }

 private:
  using enum ScalarInstruction::Operation;
  static constexpr DataType int64 = DataType::Int64;

  void write(const PlacedBody& body, std::span<const Routine::Call> calls) {
    for (const Routine::Call& call : calls) {
      if (changesNothing(call)) continue;
      const std::span places = body.placesOf(call);
      const std::size_t inputs = call.firstOutput - call.firstInput;
      const Site site{call.step.get(), call.bodies, places.first(inputs), places.subspan(inputs),
                      body.scratchOf(call)};
      stream_.enterNode(call.node);
      if (call.scalars) {
        stream_.add(*call.scalars, site.inputs, site.outputs);
      } else if (call.isNativeControl) {
        write(site);
      } else if (call.scalarEdit && site.inputs[0] == site.outputs[0]) {
        stream_.edit(*call.scalarEdit, site.inputs, site.outputs);
      } else if (const TrialStep* trial = smallTrialOf(call); trial == nullptr) {
        stream_.call(call.run, places, inputs, site.scratch);
      } else if (const ScalarId isMet = writeIdle(*trial, site); !stream_.restartIf(isMet)) {
        const NativeStream::Label done = stream_.label();
        stream_.jumpUnless(isMet, done);
        stream_.call(call.run, places, inputs, site.scratch);
        stream_.place(done);
      }
      stream_.leaveNode();
    }
  }

  /// Where no gap is 0, which is nearly always, a trial only hands on its first results. Returns whether
  /// one is.
  ScalarId writeIdle(const TrialStep& trial, const Site& site) {
    const std::size_t firstResult = site.bodies[0].parameterCount();
    const std::span gaps = std::span(trial.inputs).first(trial.nudges.size());
    const std::span results = std::span(trial.inputs).subspan(firstResult);
    ScalarId isMet = scalars_.truth(false);
    for (std::size_t i = 0; i < gaps.size(); ++i) {
      const auto& [type, shape] = gaps[i];
      for (std::int64_t element = 0; element < shape.elementCount(); ++element) {
        const ScalarId gap =
            scalars_.load(type, site.inputs[i] + element * static_cast<std::int64_t>(sizeOf(type)));
        isMet = scalars_.compute(Or, DataType::Bool, isMet,
                                 scalars_.compute(Equal, type, gap, scalars_.number(type, 0)));
      }
    }
    for (std::size_t i = 0; i < results.size(); ++i)
      stream_.copy(results[i], site.inputs[firstResult + i], site.outputs[i]);
    return isMet;
  }

  void write(const BranchStep& branch, const Site& site) {
    // With a condition, it keeps what is there already if that is true.
    const auto writeSide = [&](const Subroutine& side, ScalarId keeps = noScalar) {
      PlacedBody body(side, site.scratch);
      for (std::size_t i = 0; i < side.parameterCount(); ++i) body.bind(i, site.inputs[i]);
      for (const auto& [output, input] : site.step->edits) {
        stream_.copy(*body.typeOf(input), site.inputs[input], site.outputs[output]);
        body.bind(input, site.outputs[output]);
      }
      write(body, body.steps());
      for (std::size_t i = 0; i < branch.outputs.size(); ++i)
        stream_.copy(body.resultType(i), body.result(i), site.outputs[branch.outputs[i]], keeps);
    };
    if (site.bodies.size() == 1) return writeSide(site.bodies[0]);
    const ScalarId condition = scalars_.load(DataType::Bool, site.inputs[site.bodies[0].parameterCount()]);
    if (isChoice(site.bodies)) {
      writeSide(site.bodies[0]);
      return writeSide(site.bodies[1], condition);
    }
    const NativeStream::Label otherwise = stream_.label();
    const NativeStream::Label done = stream_.label();
    stream_.jumpUnless(condition, otherwise);
    writeSide(site.bodies[0]);
    stream_.jump(done);
    stream_.place(otherwise);
    writeSide(site.bodies[1]);
    stream_.place(done);
  }

  Place copyOf(const TensorType& type, const Place& from) {
    const Place copy = stream_.newArray(type);
    stream_.copy(type, from, copy);
    return copy;
  }

  /// Where a loop keeps a part of its state from trip to trip, which now has its first value.
  Place started(const TensorType& type, std::size_t argument, bool isOutput, const Site& site) {
    if (!isOutput || !isEdited(site.step->edits, argument)) return copyOf(type, site.inputs[argument]);
    stream_.copy(type, site.inputs[argument], site.outputs[argument]);
    return site.outputs[argument];
  }

  /// Small captures are copied into scratch memory, where they take no register for a pointer.
  void bindCaptures(PlacedBody& body, std::size_t first, const Site& site) {
    for (std::size_t i = first; i < site.bodies[0].parameterCount(); ++i) {
      const TensorType* type = body.typeOf(i);
      const bool moves = type != nullptr && isSmall(*type) && site.inputs[i].base != Place::Base::Scratch;
      body.bind(i, moves ? copyOf(*type, site.inputs[i]) : site.inputs[i]);
    }
    write(body, body.prologue());
  }

  void write(const WhileStep& loop, const Site& site) {
    PlacedBody test(site.bodies[0], site.scratch);
    PlacedBody body(site.bodies[1], site.scratch + static_cast<std::int64_t>(site.bodies[0].frameBytes()));
    Places state;
    for (std::size_t i = 0; i < loop.stateBytes.size(); ++i) {
      test.bind(i, state.emplace_back(started(body.resultType(i), i, true, site)));
      body.bind(i, state.back());
    }
    bindCaptures(test, state.size(), site);
    bindCaptures(body, state.size(), site);
    const Place trips = Place::inScratch(stream_.newCell());
    scalars_.store(int64, trips, scalars_.integer(0));

    const std::size_t frames = site.bodies[0].frameBytes() + site.bodies[1].frameBytes();
    stream_.loop({{}, std::ranges::all_of(site.bodies, isStraight), site.scratch, frames}, [&] {
      write(test, test.steps());
      stream_.leaveUnless(scalars_.load(DataType::Bool, test.result(0)));
      if (loop.mostTrips) {
        stream_.require(
            scalars_.compute(Less, int64, scalars_.load(int64, trips), scalars_.integer(*loop.mostTrips)),
            [most = *loop.mostTrips](std::int64_t /*reported*/) { failOnLastTrip(most); });
      }
      write(body, body.steps());
      scalars_.store(int64, trips,
                     scalars_.compute(Add, int64, scalars_.load(int64, trips), scalars_.integer(1)));
      for (std::size_t i = 0; i < state.size(); ++i)
        stream_.copy(body.resultType(i), body.result(i), state[i]);
    });
    for (std::size_t i = 0; i < state.size(); ++i)
      stream_.copy(body.resultType(i), state[i], site.outputs[i]);
    stream_.copy({int64, {}}, trips, site.outputs[state.size()]);
  }

  ScalarId tripsOf(const ScanStep& scan, const Site& site) {
    const ScalarId length = scalars_.integer(scan.length);
    if (!scan.hasTrips) return length;
    const ScalarId zero = scalars_.integer(0);
    const ScalarId asked = scalars_.load(int64, site.inputs[site.bodies[0].parameterCount()]);
    return scalars_.select(
        int64, scalars_.compute(Less, int64, asked, zero), zero,
        scalars_.select(int64, scalars_.compute(Less, int64, length, asked), length, asked));
  }

  void write(const ScanStep& scan, const Site& site) {
    PlacedBody body(site.bodies[0], site.scratch);
    Places carries;
    for (const ScanStep::Carry& carry : scan.carries)
      body.bind(carry.index, carries.emplace_back(started(body.resultType(carries.size()), carry.index,
                                                          carry.isOutput, site)));
    bindCaptures(body, scan.firstCapture, site);

    const std::size_t trips = stream_.newCell();
    const std::size_t tripsLeft = stream_.newCell();
    const ScalarId count = tripsOf(scan, site);
    for (const std::size_t cell : {trips, tripsLeft}) scalars_.store(int64, Place::inScratch(cell), count);
    const NativeStream::Label done = stream_.label();
    stream_.jumpUnless(scalars_.compute(Less, int64, scalars_.integer(0), count), done);

    Assembler::Repetition repetition{tripsLeft};
    const auto rowOf = [&](const Place& array, const ScanStep::Rows& rows) {
      const auto bytes = static_cast<std::int64_t>(rows.bytes);
      const Place row =
          scan.reverse ? stream_.newPointer(array + -bytes, trips, bytes) : stream_.newPointer(array);
      repetition.advances.emplace_back(row.index, scan.reverse ? -bytes : bytes);
      return row;
    };
    for (const ScanStep::Rows& rows : scan.sequences)
      body.bind(rows.index, rowOf(site.inputs[rows.index], rows));
    Places rows;  // by the body's results: the carries' histories, and the stacks
    for (const ScanStep::Carry& carry : scan.carries)
      rows.push_back(carry.history ? rowOf(site.outputs[carry.history->index], *carry.history)
                                   : carries[rows.size()]);
    for (const ScanStep::Rows& stack : scan.stacks) rows.push_back(rowOf(site.outputs[stack.index], stack));

    stream_.loop({repetition, isStraight(site.bodies[0]), site.scratch, site.bodies[0].frameBytes()}, [&] {
      for (std::size_t i = 0; i < carries.size(); ++i) stream_.copy(body.resultType(i), carries[i], rows[i]);
      write(body, body.steps());
      for (std::size_t i = 0; i < rows.size(); ++i)
        stream_.copy(body.resultType(i), body.result(i), i < carries.size() ? carries[i] : rows[i]);
    });
    stream_.place(done);

    for (std::size_t i = 0; i < carries.size(); ++i) {
      const ScanStep::Carry& carry = scan.carries[i];
      if (carry.isOutput) stream_.copy(body.resultType(i), carries[i], site.outputs[carry.index]);
      if (carry.history) clearAfter(trips, *carry.history, scan, site);
    }
    for (const ScanStep::Rows& stack : scan.stacks) clearAfter(trips, stack, scan, site);
  }

  void clearAfter(std::size_t trips, const ScanStep::Rows& rows, const ScanStep& scan, const Site& site) {
    if (!scan.hasTrips || scan.unreadAfterTrips.has(rows.index)) return;
    const auto clear = [length = scan.length, bytes = rows.bytes](const Buffers& buffers) {
      const std::int64_t made = *buffers.input<std::int64_t>(0);
      std::memset(buffers.output<std::byte>() + made * bytes, 0, (length - made) * bytes);
    };
    stream_.call(stream_.keep(clear), std::array{Place::inScratch(trips), site.outputs[rows.index]}, 1,
                 site.scratch);
  }

  NativeStream& stream_;
  ScalarBuilder& scalars_;
};

bool handsOnLittle(const Body& body) {
  const Program& program = body.program;
  // The count of runs is taken by a Routine, as it starts.
  const auto countsRuns = [](const Value& value) {
    return value.source == Value::Source::Stored &&
           value.variable == value.variable->graph->runContext().runs;
  };
  const auto needsNoLongCopy = [&](ValueId id) {
    return isSmall(program.values[id].type) ||
           std::ranges::count(program.overwrites, program.rootOf(id), &Program::Assignment::value) != 0;
  };
  return std::ranges::all_of(program.outputs, needsNoLongCopy) &&
         std::ranges::none_of(program.values, countsRuns);
}

/// A user's op may end its thread, and native code cannot be unwound.
bool callsUsers(const Body& body) {
  requireStackForBody();
  return std::ranges::any_of(body.program.instructions, [](const Instruction& instruction) {
    const Kernel& kernel = instruction.kernel;
    return kernel.step ? std::ranges::any_of(kernel.step->bodies, callsUsers)
                       : kernel.run && !instruction.node->traits.builtIn;
  });
}

}  // namespace

bool suitsNativeCode(const Step& step) {
  const auto* scan = std::get_if<ScanStep>(&step.work);
  const auto isPadded = [](const ScanStep::Rows& rows) { return rows.padding != 0; };
  return !std::holds_alternative<TrialStep>(step.work) && !std::holds_alternative<PartsStep>(step.work) &&
         std::ranges::all_of(step.bodies, handsOnLittle) && std::ranges::none_of(step.bodies, callsUsers) &&
         (scan == nullptr || (scan->parts == 1 && std::ranges::none_of(scan->sequences, isPadded)));
}

void addNativeControl(Instruction& instruction, const Subroutines& bodies, Assembler& assembler) {
  Kernel& kernel = instruction.kernel;
  Places inputs;
  Places outputs;
  while (inputs.size() < instruction.inputs.size()) inputs.push_back({Place::Base::Input, inputs.size()});
  while (outputs.size() < instruction.outputs.size())
    outputs.push_back({Place::Base::Output, outputs.size()});
  NativeStream stream(assembler, nameOf(instruction), kernel.scratchBytes);
  ControlWriter(stream).write({kernel.step.get(), bodies, inputs, outputs, Place::inScratch(0)});
  NativeStream::Finished native = stream.finish();
  kernel.scratchBytes = native.scratchBytes;
  kernel.run = [run = std::move(native.run), interpreted = std::move(kernel.run)](const Buffers& buffers) {
    (buffers.profile == nullptr ? run : interpreted)(buffers);
  };
}

}  // namespace dodiff::detail
