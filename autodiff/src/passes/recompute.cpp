// Rematerialisation of cheap terms, also called producer duplication:
//
//   forward:  s = x + b;  y = tanh(s)      the backward group reads x anyway, so it computes x + b again,
//   backward: g * s * x                    and the forward group no longer stores s
//
// A large array costs more to store and load than a few additions do. So a group computes again what follows
// cheaply from arrays that it reads anyway, as a backward pass does with the inner terms of an activation.

#include <algorithm>

#include "linalg/tiles/tile_spec.hpp"
#include "passes/grouping.hpp"

namespace dodiff::detail {
namespace {

/// Smaller arrays stay in the cache.
constexpr std::int64_t largeCount = 1 << 15;

constexpr int mostDepth = 4;
constexpr std::size_t mostBorrowed = 16;
bool has(const std::vector<std::size_t>& list, std::size_t item) {
  return std::ranges::find(list, item) != list.end();
}

class Borrower {
 public:
  Borrower(const Program& program, const std::vector<std::size_t>& makers, Group& group)
      : program_(program), makers_(makers), group_(group) {
    for (const std::size_t member : group.members) {
      forEachRead(member, [&](ValueId value, const Walk& walk) {
        (isWhole(value, walk) ? read_ : strayed_).push_back(value);
      });
    }
  }

  void borrowAll() {
    for (const ValueId value : read_) {
      const std::size_t before = group_.borrowed.size();
      if (!has(group_.members, makers_[value]) && !borrow(value, mostDepth)) group_.borrowed.resize(before);
    }
  }

 private:
  template <class Visit>
  void forEachRead(std::size_t index, const Visit& visit) const {
    const Instruction& instruction = program_.instructions[index];
    for (const TileSpec::Term& term : instruction.kernel.tiles->terms) {
      if (const auto* read = std::get_if<TileSpec::Read>(&term.rule))
        visit(program_.rootOf(instruction.inputs[read->input]), read->walk);
    }
  }

  std::int64_t countOf(ValueId value) const { return program_.values[value].type.shape.elementCount(); }

  bool isWhole(ValueId value, const Walk& walk) const {
    return walk.isStraight() && walk.count() == group_.count && countOf(value) == group_.count;
  }

  bool isCheap(std::size_t index) const {
    const TileSpec* spec = index == none ? nullptr : program_.instructions[index].kernel.tiles.get();
    const auto* map =
        spec != nullptr && spec->width == 0 ? std::get_if<TileSpec::Map>(&spec->terms.back().rule) : nullptr;
    return map != nullptr && map->code.cost == 1 && !map->code.canFail && spec->count == group_.count;
  }

  bool borrow(ValueId value, int depth) {
    const std::size_t maker = makers_[value];
    if (has(group_.borrowed, maker)) return true;
    if (depth == 0 || group_.borrowed.size() == mostBorrowed || has(strayed_, value) || !isCheap(maker))
      return false;
    group_.borrowed.push_back(maker);
    bool isAtHand = true;
    forEachRead(maker, [&](ValueId input, const Walk& walk) {
      isAtHand = isAtHand && (isWhole(input, walk) ? has(read_, input) || borrow(input, depth - 1)
                                                   : 2 * countOf(input) <= group_.count);
    });
    return isAtHand;
  }

  const Program& program_;
  const std::vector<std::size_t>& makers_;
  Group& group_;
  std::vector<ValueId> read_;     // position by position
  std::vector<ValueId> strayed_;  // in any other way
};

}  // namespace

void borrowCheapInstructions(const Program& program, std::vector<Group>& groups) {
  std::vector<std::size_t> makers(program.values.size(), none);
  for (std::size_t index = 0; index < program.instructions.size(); ++index) {
    for (const ValueId id : program.instructions[index].outputs) makers[id] = index;
  }
  for (Group& group : groups) {
    if (group.count < largeCount || group.members.size() == 1) continue;
    Borrower(program, makers, group).borrowAll();
    std::ranges::sort(group.borrowed);
  }
}

}  // namespace dodiff::detail
