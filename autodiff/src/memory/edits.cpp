#include "memory/edits.hpp"

#include <algorithm>

#include "autodiff/nesting.hpp"
#include "memory/memory.hpp"
#include "memory/reads_first.hpp"

namespace dodiff::detail {
namespace {

/// Scalar code would rather keep an array of up to so many elements in registers.
constexpr std::int64_t mostInRegisters = 4;

/// The edits that lead from a parameter of a body to one of its results.
struct Chain {
  std::size_t result, parameter;
  ValueId start;
  std::vector<ValueId> values = {};  // none if the result is the parameter
};

class Chains {
 public:
  explicit Chains(const Body& body)
      : program_(body.program), makers_(program_.values.size()), lastReaders_(program_.values.size()) {
    for (std::size_t i = 0; i < body.parameters.size(); ++i) parameters_.emplace(body.parameters[i], i);
    for (const Instruction& instruction : program_.instructions) {
      for (const ValueId id : instruction.inputs) lastReaders_[program_.rootOf(id)] = &instruction;
      for (const ValueId id : instruction.outputs) makers_[id] = &instruction;
    }
    for (const ValueId id : program_.outputs) {
      lastReaders_[program_.rootOf(id)] = nullptr;
      ++resultCounts_[program_.rootOf(id)];
    }
  }

  std::optional<Chain> to(std::size_t result) const {
    Chain chain{result, none, program_.rootOf(program_.outputs[result])};
    const bool isLarge = program_.values[chain.start].type.shape.elementCount() > mostInRegisters;
    if (!isLarge || resultCounts_.at(chain.start) != 1) return std::nullopt;
    while (const Instruction* maker = makers_[chain.start]) {
      const ValueId input = editedBy(program_, *maker, chain.start);
      const auto isInput = [&](ValueId id) { return program_.rootOf(id) == input; };
      if (input == none || lastReaders_[input] != maker || std::ranges::count_if(maker->inputs, isInput) != 1)
        return std::nullopt;
      chain.values.push_back(std::exchange(chain.start, input));
    }
    const Value& start = program_.values[chain.start];
    if (start.source != Value::Source::Fed) return std::nullopt;
    chain.parameter = parameters_.at(start.variable);
    return chain;
  }

 private:
  const Program& program_;
  std::vector<const Instruction*> makers_, lastReaders_;  // by value
  std::unordered_map<ValueId, int> resultCounts_;
  std::unordered_map<const Variable*, std::size_t> parameters_;
};

bool isFew(const Program& program, ValueId id) {
  return program.values[id].type.shape.elementCount() <= fewTerms;
}

/// A branch that only hands on a few numbers is better as a choice between them.
bool gains(const Program& program, const Chain& chain) {
  return !chain.values.empty() || !isFew(program, chain.start);
}

void take(Program& program, Chain chain) {
  if (chain.values.empty()) {  // a result must be made by some step
    const ValueId copy = program.outputs[chain.result] =
        program.add({program.values[program.outputs[chain.result]].type, Value::Source::Computed});
    program.instructions.emplace_back(plainCopy(program, chain.start, copy)).kernel.step->edits = {{0, 0}};
    chain.values = {copy};
  }
  for (const ValueId value : chain.values) program.overwrites.push_back({chain.start, value});
}

/// `state` has the place among the step's arguments of each of the body's first results, or `none`.
void findInLoop(Step& step, Body& body, const std::vector<std::size_t>& state) {
  std::vector<Chain> found;
  const Chains chains(body);
  for (std::size_t i = 0; i < state.size(); ++i) {
    if (const auto chain = chains.to(i); chain && chain->parameter == state[i]) found.push_back(*chain);
  }
  for (const Chain& chain : found) {
    step.edits.push_back({chain.parameter, chain.parameter});
    take(body.program, chain);
  }
}

/// All its sides must edit the same argument.
void findInBranch(Step& step, const BranchStep& branch) {
  const std::vector<Chains> sides(step.bodies.begin(), step.bodies.end());
  std::vector<Chain> found;  // for each edit, by side
  for (std::size_t i = 0; i < branch.outputs.size(); ++i) {
    std::vector<Chain> own;
    bool isGain = false;
    for (std::size_t side = 0; side < sides.size(); ++side) {
      const auto chain = sides[side].to(i);
      if (!chain || (!own.empty() && chain->parameter != own[0].parameter)) break;
      isGain = gains(step.bodies[side].program, own.emplace_back(*chain)) || isGain;
    }
    if (own.size() != sides.size() || !isGain) continue;
    step.edits.push_back({branch.outputs[i], own[0].parameter});
    found.insert(found.end(), own.begin(), own.end());
  }
  for (std::size_t i = 0; i < found.size(); ++i) take(step.bodies[i % sides.size()].program, found[i]);
}

void findInBodies(Step& step) {
  std::vector<std::size_t> state;
  if (const auto* scan = std::get_if<ScanStep>(&step.work)) {
    for (const ScanStep::Carry& carry : scan->carries) state.push_back(carry.history ? none : carry.index);
    findInLoop(step, step.bodies[0], state);
  } else if (const auto* loop = std::get_if<WhileStep>(&step.work)) {
    while (state.size() < loop->stateBytes.size()) state.push_back(state.size());
    findInLoop(step, step.bodies[1], state);
  } else if (const auto* branch = std::get_if<BranchStep>(&step.work)) {
    findInBranch(step, *branch);
  }
}

/// A scatter into a few numbers is better unrolled, unless they stay where they are from trip to trip.
void dropSmallEdits(const Program& program) {
  std::vector<bool> stays(program.values.size());
  for (const Program::Assignment& each : program.overwrites) stays[each.value] = true;
  for (const Instruction& instruction : program.instructions) {
    const ValueId output = instruction.outputs[0];
    if (arrayWorkOf<ScatterStep>(instruction.kernel) != nullptr && isFew(program, output) && !stays[output])
      instruction.kernel.step->edits.clear();
  }
}

void findEdits(Program& program) {
  bool hasEdits = false;
  for (const Instruction& instruction : program.instructions) {
    Step* step = instruction.kernel.step.get();
    if (step == nullptr) continue;
    if (const auto* scatter = arrayWorkOf<ScatterStep>(instruction.kernel)) {
      if (!scatter->places.areInRange || !isFew(program, instruction.outputs[0])) step->edits = {{0, 0}};
    } else if (!step->bodies.empty()) {
      located(instruction.node->site, requireStackForBody, Inner::Keep);
      for (Body& body : step->bodies) findEdits(body.program);
      findInBodies(*step);
      for (const Body& body : step->bodies) dropSmallEdits(body.program);
    }
    hasEdits = hasEdits || !step->edits.empty();
  }
  if (hasEdits) putReadsFirst(program);
}

}  // namespace

void planEdits(Program& program) {
  findEdits(program);
  dropSmallEdits(program);
}

void allowInPlace(std::span<const Edit> edits, std::vector<ArgSet>& inPlace) {
  for (const Edit& edit : edits) {
    inPlace.resize(std::max(inPlace.size(), edit.output + 1));
    inPlace[edit.output].add(edit.input);
  }
}

ValueId editedBy(const Program& program, const Instruction& instruction, ValueId output) {
  for (const Edit& edit : editsOf(instruction)) {
    if (instruction.outputs[edit.output] == output) return program.rootOf(instruction.inputs[edit.input]);
  }
  return none;
}

}  // namespace dodiff::detail
