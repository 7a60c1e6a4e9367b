// List scheduling, in turns: first all that needs a precompiled loop and is ready, and then all that can join
// the first of the other terms. A read waits until a term needs it, so that its tile is not kept for long.

#include <algorithm>

#include "linalg/tiles/loop_writer.hpp"

namespace dodiff::detail {
namespace {

class Chainer {
 public:
  Chainer(const TileSpec& given, LoopWriter& writer, ChainedSpec& chained)
      : terms_(given.terms), chained_(chained), places_(terms_.size(), unplaced), isTaken_(terms_.size()) {
    for (const TileSpec::Term& term : terms_) {
      const auto* map = std::get_if<TileSpec::Map>(&term.rule);
      laneBytes_.push_back(map == nullptr ? 0 : writer.laneBytes(map->code));
    }
  }

  void placeAll() {
    do {
      for (std::size_t term = 0; term < terms_.size(); ++term) {
        if (laneBytes_[term] == 0 && !isRead(term) && isReady(term)) place({take(term)});
      }
    } while (placeChain());
    for (TileSpec::Write& write : chained_.spec.writes) write.term = placed(write.term);
  }

 private:
  static constexpr std::size_t unplaced = SIZE_MAX;

  bool isRead(std::size_t term) const { return terms_[term].operands.empty(); }

  /// The processor overlaps a loop's trips only if each is short. With one such function after another in a
  /// trip, it would mostly wait.
  bool isLong(std::size_t term) const {
    constexpr std::int64_t fewTrips = 32;
    return chained_.spec.count > fewTrips &&
           std::get<TileSpec::Map>(terms_[term].rule).code.cost >= approximationCost;
  }

  bool isReady(std::size_t term) const {
    return !isTaken_[term] && std::ranges::all_of(terms_[term].operands, [&](std::size_t operand) {
      return isTaken_[operand] || isRead(operand);
    });
  }

  std::size_t take(std::size_t term) {
    isTaken_[term] = true;
    return term;
  }

  std::size_t placed(std::size_t term) {
    if (places_[term] != unplaced) return places_[term];
    TileSpec::Term copy = terms_[term];
    for (std::size_t& operand : copy.operands) operand = places_[operand];
    return places_[term] = chained_.spec.add(std::move(copy));
  }

  /// The terms end up side by side, after their reads.
  void place(const std::vector<std::size_t>& terms) {
    for (const std::size_t term : terms) {
      for (const std::size_t operand : terms_[term].operands) {
        if (isRead(operand)) placed(operand);
      }
    }
    for (const std::size_t term : terms) placed(term);
  }

  bool placeChain() {
    std::vector<std::size_t> members;
    std::size_t lanes = 1;
    std::vector<bool> followsLong(terms_.size());  // in this chain, or is long itself
    for (std::size_t term = 0; term < terms_.size(); ++term) {
      const std::size_t own = laneBytes_[term];
      if (own == 0 || !isReady(term) || (own != 1 && lanes != 1 && own != lanes)) continue;
      if (!members.empty() && terms_[term].perRow != terms_[members[0]].perRow) continue;
      const bool waits =
          std::ranges::any_of(terms_[term].operands, [&](std::size_t i) -> bool { return followsLong[i]; });
      if (waits && isLong(term)) continue;
      followsLong[term] = waits || isLong(term);
      members.push_back(take(term));
      lanes = std::max(lanes, own);
    }
    place(members);
    // One term alone is as quick in its precompiled loop.
    const std::size_t end = chained_.spec.terms.size();
    if (members.size() > 1)
      chained_.chains.push_back({end - members.size(), end, std::max(lanes, sizeof(float))});
    return !members.empty();
  }

  const std::vector<TileSpec::Term>& terms_;
  ChainedSpec& chained_;
  std::vector<std::size_t> laneBytes_, places_;
  std::vector<bool> isTaken_;
};

}  // namespace

ChainedSpec::ChainedSpec(const TileSpec& given, LoopWriter& writer)
    : spec{given.count, given.width, {}, given.writes} {
  Chainer(given, writer, *this).placeAll();
}

}  // namespace dodiff::detail
