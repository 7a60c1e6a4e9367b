#include <algorithm>
#include <cstring>

#include "cpu/control_kernels.hpp"
#include "linalg/array/array_access.hpp"

namespace dodiff::detail {

namespace {

/// Each carry has two buffers in scratch memory, after the body's frame: a step reads one and writes the
/// other. One whose history is needed lives in the rows of that instead. One that follows another reads
/// that one's buffers a step later, so that has three. One that is edited stays in its output, or in one
/// buffer. Each part of a batch has all that to itself.
class ScanKernel {
 public:
  ScanKernel(ScanStep scan, Subroutine body, const std::vector<Edit>& edits)
      : scan_(std::move(scan)),
        body_(std::move(body)),
        scratchBytes_(body_.frameBytes()),
        tasks_(scan_.parts, 1) {
    for (const ScanStep::Carry& carry : scan_.carries) {
      const bool stays = isEdited(edits, carry.index);
      carries_.push_back({carry, 0, stays && carry.isOutput ? 0 : stays || carry.follows ? 1 : 2});
    }
    for (const ScanStep::Carry& carry : scan_.carries) {
      if (carry.follows) carries_[*carry.follows].buffers = 3;
    }
    for (Carry& carry : carries_) {
      carry.bytes /= scan_.parts;
      carry.offset = std::exchange(scratchBytes_, scratchBytes_ + carry.buffers * alignedSize(carry.bytes));
    }
    scan_.partBytes.resize(body_.parameterCount());
    for (const Rows& rows : scan_.sequences)
      sequences_.push_back(
          {rows,
           std::exchange(scratchBytes_, scratchBytes_ + (rows.padding == 0 ? 0 : alignedSize(rows.bytes)))});
  }

  std::size_t scratchBytes() const { return scratchBytes_ * scan_.parts; }

  void operator()(const Buffers& buffers) const {
    tasks_.run([&](std::int64_t part, std::int64_t end) {
      for (; part < end; ++part) {
        runPart(
            {buffers.inputs, buffers.outputs, static_cast<std::byte*>(buffers.scratch) + part * scratchBytes_,
             part == 0 ? buffers.profile : nullptr},
            part);
      }
    });
  }

 private:
  using Rows = ScanStep::Rows;

  void runPart(const Buffers& buffers, std::int64_t part) const {
    auto* frame = static_cast<std::byte*>(buffers.scratch);
    const auto inPart = [&](const void* whole, std::size_t parameter) {
      return static_cast<const std::byte*>(whole) + part * scan_.partBytes[parameter];
    };
    const std::int64_t trips =
        scan_.hasTrips
            ? std::clamp<std::int64_t>(*buffers.input<std::int64_t>(static_cast<int>(body_.parameterCount())),
                                       0, scan_.length)
            : scan_.length;
    PlanStep* const timed = stepsToTime(buffers, 0);
    body_.open(frame);
    for (std::size_t i = scan_.firstCapture; i < body_.parameterCount(); ++i)
      body_.bind(frame, i, inPart(buffers.inputs[i], i));

    body_.runPrologue(frame, timed);

    const Run run{buffers, trips, part};
    for (const Carry& carry : carries_)
      copyBytes(inPart(buffers.inputs[carry.index], carry.index), carry.bytes, before(run, carry, 0));
    for (std::int64_t trip = 0; trip < trips; ++trip) {
      for (const Carry& carry : carries_) body_.bind(frame, carry.index, before(run, carry, trip));
      for (const Sequence& rows : sequences_)
        body_.bind(frame, rows.index, inPart(inputRow(rows, rowOf(run, rows, trip), buffers), rows.index));
      giveResults<&Subroutine::redirect>(run, trip);
      body_.run(frame, timed);
      giveResults<&Subroutine::copyResult>(run, trip);
    }

    for (const Carry& carry : carries_) {
      if (carry.isOutput)
        copyBytes(before(run, carry, trips), carry.bytes,
                  static_cast<std::byte*>(buffers.outputs[carry.index]) + part * carry.bytes);
      if (carry.history && part == 0) clearAfter(trips, *carry.history, buffers);
    }
    for (const Rows& rows : scan_.stacks) {
      if (part == 0) clearAfter(trips, rows, buffers);
    }
  }

  struct Carry : ScanStep::Carry {
    std::size_t offset;
    int buffers;
  };

  struct Sequence : Rows {
    std::size_t offset;  // of its last row, if that is padded
  };

  struct Run {
    const Buffers& buffers;
    std::int64_t trips, part;
  };

  std::size_t rowOf(const Run& run, const Rows& rows, std::int64_t trip) const {
    return (scan_.reverse ? run.trips - 1 - trip : trip) * rows.bytes;
  }

  std::byte* outputRow(const Run& run, const Rows& rows, std::int64_t trip) const {
    return static_cast<std::byte*>(run.buffers.outputs[rows.index]) + rowOf(run, rows, trip) +
           (run.part == 0 ? 0 : run.part * rows.bytes / scan_.parts);
  }

  std::byte* ownBuffer(const Run& run, const Carry& carry, std::int64_t trip) const {
    if (carry.history && trip < run.trips) return outputRow(run, *carry.history, trip);
    if (carry.buffers == 0)
      return run.buffers.output<std::byte>(static_cast<int>(carry.index)) + run.part * carry.bytes;
    const std::int64_t turn = carry.buffers == 3 ? trip % 3 : trip & (carry.buffers - 1);
    return static_cast<std::byte*>(run.buffers.scratch) + carry.offset + turn * alignedSize(carry.bytes);
  }

  /// Where a carry is as a trip starts.
  std::byte* before(const Run& run, const Carry& carry, std::int64_t trip) const {
    return carry.follows && trip > 0 ? ownBuffer(run, carries_[*carry.follows], trip - 1)
                                     : ownBuffer(run, carry, trip);
  }

  /// Tells the body where each result of a trip belongs.
  template <auto Give>
  void giveResults(const Run& run, std::int64_t trip) const {
    std::size_t result = 0;
    for (const Carry& carry : carries_) {
      if (!carry.follows) (body_.*Give)(run.buffers.scratch, result++, ownBuffer(run, carry, trip + 1));
    }
    for (const Rows& rows : scan_.stacks)
      (body_.*Give)(run.buffers.scratch, result++, outputRow(run, rows, trip));
  }

  const void* inputRow(const Sequence& rows, std::size_t start, const Buffers& buffers) const {
    const std::byte* row = static_cast<const std::byte*>(buffers.inputs[rows.index]) + start;
    if (rows.padding == 0 || start != (scan_.length - 1) * rows.bytes) return row;
    std::byte* padded = static_cast<std::byte*>(buffers.scratch) + rows.offset;
    std::fill_n(std::copy_n(row, rows.bytes - rows.padding, padded), rows.padding, std::byte{});
    return padded;
  }

  void clearAfter(std::int64_t trips, const Rows& rows, const Buffers& buffers) const {
    if (scan_.unreadAfterTrips.has(rows.index)) return;
    std::memset(static_cast<std::byte*>(buffers.outputs[rows.index]) + trips * rows.bytes, 0,
                (scan_.length - trips) * rows.bytes);
  }

  ScanStep scan_;
  Subroutine body_;
  std::vector<Carry> carries_;
  std::vector<Sequence> sequences_;
  std::size_t scratchBytes_;  // of one part
  Tasks tasks_;
};

}  // namespace

void findFollowers(ScanStep& scan, Body& body) {
  Program& program = body.program;
  const auto carryGiven = [&](std::size_t result) -> std::size_t {
    const Value& value = program.values[program.rootOf(program.outputs[result])];
    const auto isIt = [&](const ScanStep::Carry& carry) {
      return body.parameters[carry.index] == value.variable;
    };
    return value.source == Value::Source::Fed
               ? std::ranges::find_if(scan.carries, isIt) - scan.carries.begin()
               : none;
  };
  std::vector<ValueId> results;
  for (std::size_t i = 0; i < program.outputs.size(); ++i) {
    const std::size_t leader = i < scan.carries.size() && !scan.carries[i].history ? carryGiven(i) : none;
    if (leader < scan.carries.size() && carryGiven(leader) >= scan.carries.size()) {
      scan.carries[i].follows = leader;
    } else {
      results.push_back(program.outputs[i]);
    }
  }
  program.outputs = std::move(results);
}

Kernel hostCallOf(const ScanStep& scan, const Subroutines& bodies, const std::vector<Edit>& edits) {
  const ScanKernel kernel(scan, bodies[0], edits);
  return {.run = kernel, .scratchBytes = kernel.scratchBytes(), .canFail = bodies[0].canFail()};
}

}  // namespace dodiff::detail
