#include <algorithm>
#include <utility>

#include "linalg/tiles/tile_spec.hpp"
#include "passes/grouping.hpp"
#include "passes/passes.hpp"

namespace dodiff::detail {
namespace {

/// Writes the specs of a group's members as one.
class Joiner {
 public:
  /// `escapes` says which values something outside their own group reads.
  Joiner(const Program& program, const Group& group, const std::vector<bool>& escapes)
      : program_(program), escapes_(escapes), spec_{group.count, group.width} {}

  void add(const Instruction& member, bool isBorrowed) {
    const TileSpec& own = *member.kernel.tiles;
    std::vector<std::size_t> places;
    places.reserve(own.terms.size());
    for (TileSpec::Term term : own.terms) {
      term.perRow = term.perRow || own.count != spec_.count;
      for (std::size_t& operand : term.operands) operand = places[operand];
      const auto* read = std::get_if<TileSpec::Read>(&term.rule);
      places.push_back(read != nullptr ? termFor(member.inputs[read->input], read->walk, term)
                                       : spec_.add(std::move(term)));
    }
    for (TileSpec::Write write : own.writes) {
      const ValueId value = member.outputs[write.output];
      write.term = places[write.term];
      if (std::holds_alternative<TileSpec::Store>(write.rule)) made_.emplace_back(value, write.term);
      if (isBorrowed || !escapes_[value]) continue;
      write.output = placeIn(joint_.outputs, value);
      spec_.writes.push_back(std::move(write));
      if (joint_.node == nullptr) joint_.node = member.node;
    }
    joint_.fused.push_back(member.node);
  }

  Instruction finish() && {
    spec_.prune();
    joint_.kernel.tiles = std::make_shared<TileSpec>(std::move(spec_));
    return std::move(joint_);
  }

 private:
  std::size_t placeIn(ValueList& values, ValueId id) const {
    const auto found =
        std::ranges::find(values, program_.rootOf(id), [&](ValueId each) { return program_.rootOf(each); });
    if (found != values.end()) return found - values.begin();
    values.add(id);
    return values.size() - 1;
  }

  /// What a member reads: another member's term, perhaps spread along the rows, or else an input.
  std::size_t termFor(ValueId id, const Walk& walk, const TileSpec::Term& asRead) {
    TileSpec::Term term{TileSpec::Spread{}, asRead.type, {}, asRead.perRow};
    const auto made = std::ranges::find(made_, program_.rootOf(id), &std::pair<ValueId, std::size_t>::first);
    if (made == made_.end()) {
      term.rule = TileSpec::Read{placeIn(joint_.inputs, id), walk};
    } else if (spec_.terms[made->second].perRow == term.perRow) {
      return made->second;
    } else {
      term.operands = {made->second};
    }
    const auto same = std::ranges::find_if(spec_.terms, [&](const TileSpec::Term& other) {
      if (other.rule.index() != term.rule.index() || other.perRow != term.perRow) return false;
      const auto* read = std::get_if<TileSpec::Read>(&term.rule);
      return read != nullptr ? *read == std::get<TileSpec::Read>(other.rule)
                             : other.operands == term.operands;
    });
    return same != spec_.terms.end() ? same - spec_.terms.begin() : spec_.add(std::move(term));
  }

  const Program& program_;
  const std::vector<bool>& escapes_;
  TileSpec spec_;
  Instruction joint_{nullptr, {}, {}};
  std::vector<std::pair<ValueId, std::size_t>> made_;  // with their terms
};

std::vector<bool> escapingValues(const Program& program, const std::vector<Group>& groups) {
  std::vector<bool> escapes(program.values.size());
  std::vector<const Group*> homes(program.values.size());
  for (const Group& group : groups) {
    for (const auto* list : {&group.borrowed, &group.members}) {
      for (const std::size_t index : *list) {
        for (const ValueId id : program.instructions[index].outputs) homes[id] = &group;
        for (const ValueId id : program.instructions[index].inputs) {
          if (homes[program.rootOf(id)] != &group) escapes[program.rootOf(id)] = true;
        }
      }
    }
  }
  for (const ValueId id : program.results()) escapes[program.rootOf(id)] = true;
  return escapes;
}

}  // namespace

void fuseTiles(Program& program, const BackEnd& backEnd) {
  const std::int64_t fewest = backEnd.fusesScalars() ? 1 : 2;
  const auto mayFuse = [&](const Instruction& instruction) { return isFusable(instruction, fewest); };
  if (std::ranges::none_of(program.instructions, mayFuse)) return;
  std::vector<Group> groups = groupInstructions(program, fewest);
  borrowCheapInstructions(program, groups);
  const std::vector<bool> escapes = escapingValues(program, groups);
  std::vector<Instruction> fused;
  fused.reserve(groups.size());
  for (const Group& group : groups) {
    if (group.members.size() == 1) {
      fused.push_back(
          program.instructions[group.members[0]]);  // not moved, since a later group may borrow it
      continue;
    }
    Joiner joiner(program, group, escapes);
    for (const std::size_t index : group.borrowed) joiner.add(program.instructions[index], true);
    for (const std::size_t index : group.members) joiner.add(program.instructions[index], false);
    fused.push_back(std::move(joiner).finish());
  }
  program.instructions = std::move(fused);
  dropDeadCode(program);  // groups whose results are all computed again
}

}  // namespace dodiff::detail
