// Small instructions gather in an open group. A large one goes before that group, or after it if it must. The
// group closes when a small one needs what comes after it.
//
//   a = x * y       small        B = tanh(A)
//   B = tanh(A)     large        a = x * y;  c = a + 1;  e = c * c       one step, which never stores a
//   c = a + 1       small        D = B * c
//   D = B * c       large
//   e = c * c       small

#include "native/scalar_steps.hpp"

#include <algorithm>
#include <utility>

#include "memory/edits.hpp"
#include "native/small_steps.hpp"

namespace dodiff::detail {
namespace {

/// Memory planning takes time for each of these, and each input.
constexpr std::size_t mostUpdates = 64;

/// A longer array goes through memory, where an index finds its element at once.
constexpr std::int64_t mostChoices = 8;

struct SmallGroup {
  std::vector<std::size_t> members;
  bool isUnrolled;
};

class SmallGrouper {
 public:
  SmallGrouper(const Program& program, const std::vector<ValueId>& targets)
      : program_(program), targets_(targets), homes_(program.values.size(), Home::Before) {}

  void addSmall(std::size_t index) {
    const Instruction& instruction = program_.instructions[index];
    const auto* gather = arrayWorkOf<GatherStep>(instruction.kernel);
    const bool isLookup = gather != nullptr && !gather->areInRange;
    const bool canFail = isLookup || arrayWorkOf<ScatterStep>(instruction.kernel) != nullptr ||
                         (instruction.kernel.tiles && instruction.kernel.tiles->canFail());
    const bool hasManyChoices =
        isLookup && gather->x.length > mostChoices && homeOf(instruction.inputs[0]) == Home::Open;
    if (updates_ >= mostUpdates || hasManyChoices || reads(instruction, Home::After) ||
        (canFail && !after_.empty()))
      close();
    place(index, Home::Open, open_);
    updates_ += std::ranges::count_if(instruction.outputs, [&](ValueId id) { return targets_[id] != none; });
    const auto isLarge = [&](ValueId id) {
      const Value& value = program_.values[program_.rootOf(id)];
      return value.source == Value::Source::Computed && !isSmall(value.type);
    };
    cannotWait_ = cannotWait_ || canFail || std::ranges::any_of(instruction.inputs, isLarge);
  }

  void addLarge(std::size_t index) {
    const Instruction& instruction = program_.instructions[index];
    const bool mayOvertakeReader = !open_.empty() && !editsOf(instruction).empty();
    if (cannotWait_ || !after_.empty() || mayOvertakeReader || reads(instruction, Home::Open))
      return place(index, Home::After, after_);
    groups_.push_back({{index}, false});
  }

  std::vector<SmallGroup> groups() && {
    close();
    return std::move(groups_);
  }

 private:
  /// Where a value is made, beside the open group.
  enum class Home : std::uint8_t { Before, Open, After };

  Home homeOf(ValueId id) const { return homes_[program_.rootOf(id)]; }

  bool reads(const Instruction& instruction, Home home) const {
    return std::ranges::any_of(instruction.inputs, [&](ValueId id) { return homeOf(id) == home; });
  }

  void place(std::size_t index, Home home, std::vector<std::size_t>& list) {
    list.push_back(index);
    for (const ValueId id : program_.instructions[index].outputs) homes_[id] = home;
  }

  void close() {
    const std::size_t first = groups_.size();
    if (!open_.empty()) groups_.push_back({std::exchange(open_, {}), true});
    for (const std::size_t index : std::exchange(after_, {})) groups_.push_back({{index}, false});
    for (const SmallGroup& group : std::span(groups_).subspan(first)) {
      for (const std::size_t index : group.members) {
        for (const ValueId id : program_.instructions[index].outputs) homes_[id] = Home::Before;
      }
    }
    updates_ = 0;
    cannotWait_ = false;
  }

  const Program& program_;
  const std::vector<ValueId>& targets_;
  std::vector<Home> homes_;  // by value
  std::vector<SmallGroup> groups_;
  std::vector<std::size_t> open_, after_;
  std::size_t updates_ = 0;
  bool cannotWait_ = false;  // or it would keep a large array alive, or fail after a step that came later
};

std::vector<bool> readOutsideTheirGroups(const Program& program, const std::vector<SmallGroup>& groups) {
  std::vector<bool> escapes(program.values.size());
  std::vector<const SmallGroup*> homes(program.values.size());
  for (const SmallGroup& group : groups) {
    for (const std::size_t index : group.members) {
      for (const ValueId id : program.instructions[index].outputs) homes[id] = &group;
      for (const ValueId id : program.instructions[index].inputs) {
        if (homes[program.rootOf(id)] != &group) escapes[program.rootOf(id)] = true;
      }
    }
  }
  for (const ValueId id : program.results()) escapes[program.rootOf(id)] = true;
  return escapes;
}

/// Lets a variable's new value be written over the old one if that has been read for the last time by then.
void allowUpdatesInPlace(const ScalarCode& code, const std::vector<ValueId>& targets, Instruction& joint) {
  using enum ScalarInstruction::Operation;
  if (targets[joint.outputs[0]] == none) return;
  std::vector<std::size_t> lastReads(joint.inputs.size());
  std::vector<std::size_t> firstWrites(joint.outputs.size(), none);
  for (std::size_t id = 0; id < code.size(); ++id) {
    if (code[id].operation == Store) firstWrites[code[id].index] = std::min(firstWrites[code[id].index], id);
    for (const ScalarId operand : code[id].operands) {
      if (operand != noScalar && code[operand].operation == Load) lastReads[code[operand].index] = id;
    }
  }
  for (std::size_t output = 0; output < std::min(joint.outputs.size(), 2 * mostUpdates); ++output) {
    const std::size_t input =
        std::ranges::find(joint.inputs, targets[joint.outputs[output]]) - joint.inputs.begin();
    const bool isDead = input < joint.inputs.size() && lastReads[input] <= firstWrites[output];
    joint.kernel.inPlace.push_back(isDead ? ArgSet::only(input) : ArgSet());
  }
}

/// The instruction for a group, with its outputs, of which the updates' values come first.
Instruction outlineOf(const Program& program, const SmallGroup& group, const std::vector<bool>& escapes,
                      const std::vector<ValueId>& targets) {
  Instruction joint{nullptr, {}, {}};
  for (const bool isUpdate : {true, false}) {
    for (const std::size_t index : group.members) {
      const Instruction& member = program.instructions[index];
      for (const ValueId id : member.outputs) {
        if (!escapes[id] || (targets[id] != none) != isUpdate) continue;
        joint.outputs.add(id);
        if (joint.node == nullptr) joint.node = member.node;
      }
    }
  }
  for (const std::size_t index : group.members) {
    const Instruction& member = program.instructions[index];
    joint.fused.insert(joint.fused.end(), member.fused.begin(), member.fused.end());
    if (member.fused.empty() && member.node != nullptr) joint.fused.push_back(member.node);
  }
  if (joint.node == nullptr && !joint.fused.empty()) joint.node = joint.fused.back();
  return joint;
}

}  // namespace

ScalarSteps joinSmallSteps(Program& program, Recipes& recipes, bool isInBody) {
  std::vector<ValueId> targets(program.values.size(), none);  // by value: the variable that takes it
  for (const auto& [target, value] : program.updates) targets[program.rootOf(value)] = target;
  SmallGrouper grouper(program, targets);
  for (std::size_t index = 0; index < program.instructions.size(); ++index) {
    isWorthUnrolling(program, program.instructions[index], recipes, isInBody) ? grouper.addSmall(index)
                                                                              : grouper.addLarge(index);
  }
  const std::vector<SmallGroup> groups = std::move(grouper).groups();
  const std::vector<bool> escapes = readOutsideTheirGroups(program, groups);

  ScalarSteps steps;
  std::vector<Instruction> joined;
  std::vector<std::size_t> outputPlaces(program.values.size());
  Unroller unroller(program, recipes);
  for (const SmallGroup& group : groups) {
    if (!group.isUnrolled) {
      joined.push_back(std::move(program.instructions[group.members[0]]));
      continue;
    }
    Instruction& joint = joined.emplace_back(outlineOf(program, group, escapes, targets));
    for (std::size_t output = 0; output < joint.outputs.size(); ++output)
      outputPlaces[joint.outputs[output]] = output;
    for (const std::size_t index : group.members) {
      unroller.add(program.instructions[index]);
      for (const ValueId id : program.instructions[index].outputs) {
        if (escapes[id]) unroller.store(id, outputPlaces[id]);
      }
    }
    auto [code, inputs, failures] = unroller.finish();
    joint.inputs = std::move(inputs);
    // A copy is named after what it reads, even if that is a constant.
    if (joint.node == nullptr && joint.inputs.empty())
      joint.inputs = program.instructions[group.members[0]].inputs;
    joint.kernel.canFail = !failures.empty();
    allowUpdatesInPlace(code, targets, joint);
    steps.emplace(joint.outputs[0],
                  std::make_shared<const ScalarStep>(ScalarStep{std::move(code), std::move(failures)}));
  }
  program.instructions = std::move(joined);
  return steps;
}

std::shared_ptr<const ScalarStep> unrolledEdit(const Program& program, const Instruction& instruction,
                                               Recipes& recipes) {
  const auto* scatter = arrayWorkOf<ScatterStep>(instruction.kernel);
  if (scatter == nullptr || scatter->places.x.length == 0) return nullptr;
  const TensorType& updates = program.values[instruction.inputs[2]].type;
  if (!isSmall(updates) || updates.shape.elementCount() == 0) return nullptr;
  Unroller unroller(program, recipes);
  unroller.edit(instruction);
  auto [code, inputs, failures] = unroller.finish();
  for (ScalarInstruction& each : code) {
    if (each.base != Place::Base::Input) continue;
    each.index = program.rootOf(instruction.inputs[1]) == inputs[each.index] ? 1 : 2;
  }
  return std::make_shared<const ScalarStep>(ScalarStep{std::move(code), std::move(failures)});
}

}  // namespace dodiff::detail
