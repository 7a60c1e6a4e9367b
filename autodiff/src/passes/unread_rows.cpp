// A while loop's gradient has room for the states of maxIterations trips. If the loop takes three, then only
// three rows are written and read, and the system need never provide memory for the rest.

#include <algorithm>

#include "passes/passes.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {
namespace {

/// The input by which an instruction keeps to the first so many rows of another, if it does. What a trial
/// reads in its body is also read outside it.
std::optional<std::size_t> tripsOf(const Program& program, const Instruction& reader, std::size_t input,
                                   ValueId trips) {
  const auto isTrips = [&](ValueId id) { return program.rootOf(id) == trips; };
  const std::size_t place = std::ranges::find_if(reader.inputs, isTrips) - reader.inputs.begin();
  if (place == reader.inputs.size()) return std::nullopt;
  bool keeps =
      workOf<TrialStep>(reader.kernel) != nullptr && input < reader.kernel.step->bodies[0].parameters.size();
  if (const ScanStep* scan = workOf<ScanStep>(reader.kernel)) {
    const auto rows = std::ranges::find(scan->sequences, input, &ScanStep::Rows::index);
    keeps = scan->hasTrips && isTrips(reader.inputs.back()) && rows != scan->sequences.end() &&
            rows->padding == 0;
  }
  return keeps ? std::optional(place) : std::nullopt;
}

}  // namespace

void skipUnreadRows(Program& program) {
  struct Stack {
    ScanStep* scan;
    std::size_t output;
    ValueId trips;
  };
  std::unordered_map<ValueId, Stack> stacks;
  const auto noteWholeRead = [&](ValueId id) {
    const auto found = stacks.find(program.rootOf(id));
    if (found != stacks.end()) found->second.scan->unreadAfterTrips.remove(found->second.output);
  };
  for (const Instruction& instruction : program.instructions) {
    for (std::size_t i = 0; i < instruction.inputs.size() && !stacks.empty(); ++i) {
      const ValueId root = program.rootOf(instruction.inputs[i]);
      if (!stacks.contains(root)) continue;
      const std::optional<std::size_t> trips = tripsOf(program, instruction, i, stacks.at(root).trips);
      if (!trips || program.values[instruction.inputs[i]].type != program.values[root].type) {
        noteWholeRead(root);
      } else if (TrialStep* trial = workOf<TrialStep>(instruction.kernel);
                 trial != nullptr && i < trial->trips.size()) {
        trial->trips[i] = trips;
      }
    }
    ScanStep* scan = workOf<ScanStep>(instruction.kernel);
    for (std::size_t i = 0; scan != nullptr && scan->hasTrips && i < instruction.outputs.size(); ++i) {
      scan->unreadAfterTrips.add(i);
      stacks.emplace(instruction.outputs[i], Stack{scan, i, program.rootOf(instruction.inputs.back())});
    }
  }
  std::ranges::for_each(program.results(), noteWholeRead);
}

}  // namespace dodiff::detail
