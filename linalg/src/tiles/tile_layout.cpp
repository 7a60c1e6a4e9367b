#include "linalg/tiles/tile_layout.hpp"

#include <algorithm>
#include <utility>

#include "linalg/array/array_access.hpp"
#include "tiles/tile_size.hpp"

namespace dodiff::detail {
namespace {

using Term = TileSpec::Term;
using Step = TileLayout::Step;
using Kind = Step::Kind;
using Home = TileLayout::Slot::Home;

std::int64_t sizeIn(const Term& term) { return static_cast<std::int64_t>(sizeOf(term.type)); }

/// Gives each term a slot, in order, and adds its steps.
class Placer {
 public:
  Placer(const TileSpec& spec, TileLayout& layout)
      : spec_(spec), layout_(layout), places_(spec.terms.size()) {
    for (std::size_t term = 0; term < places_.size(); ++term) {
      places_[term].lastUse = term;
      const bool maps = std::holds_alternative<TileSpec::Map>(spec.terms[term].rule);
      for (const std::size_t operand : spec.terms[term].operands) places_[operand].needsAll |= !maps;
    }
    for (const TileSpec::Write& write : spec.writes) {
      Place& place = places_[write.term];
      place.needsAll = true;
      if (std::holds_alternative<TileSpec::Store>(write.rule) && place.store == nullptr) place.store = &write;
    }
    for (std::size_t term = 0; term < places_.size(); ++term) {
      for (const std::size_t operand : spec.terms[term].operands) places_[ownerOf(operand)].lastUse = term;
    }
  }

  void place(std::size_t term) {
    std::visit([&](const auto& rule) { compute(term, rule); }, spec_.terms[term].rule);
    finish(term, term);
  }

  /// Only the terms that are read later, or written, get a slot.
  void place(Chain chain, LoopWriter& writer) {
    const Term& first = spec_.terms[chain.begin];
    TileLayout::Loop loop{};
    for (std::size_t index = chain.begin; index < chain.end; ++index) {
      const Term& term = spec_.terms[index];
      for (const std::size_t operand : term.operands) {
        if (operand >= chain.begin || writer.knows(spec_.terms[operand]) ||
            std::ranges::count(chain.inputs, operand, &Chain::Input::term) != 0)
          continue;
        chain.inputs.push_back({operand, places_[operand].repeated});
        loop.inputs.push_back(places_[operand].slot);
      }
      addCost(term, std::get<TileSpec::Map>(term.rule).code.cost);
      if (!places_[index].needsAll && places_[index].lastUse < chain.end) continue;
      chain.outputs.push_back(index);
      loop.outputs.push_back(allot(index));
    }
    const std::int64_t last = (layout_.count - 1) % layout_.tile + 1;
    chain.counts = {countOf(first), first.perRow ? last / layout_.width : last};
    const LoopWriter::Loop written = writer.write(spec_, chain);
    loop.entry = written.entry;
    loop.scratch = newRegister(alignedSize(written.scratchBytes));
    layout_.steps.push_back({.kind = Kind::Chain, .perRow = first.perRow, .index = layout_.loops.size()});
    layout_.loops.push_back(std::move(loop));
    for (std::size_t index = chain.begin; index < chain.end; ++index) finish(index, chain.end - 1);
  }

 private:
  struct Place {
    std::size_t slot = 0;
    std::size_t lastUse = 0;
    bool repeated = false;  // the slot has one element for the whole tile
    bool needsAll = false;  // which a reader could not take
    bool borrows = false;   // a register
    const TileSpec::Write* store = nullptr;
  };

  /// For a term that has been computed, as have all up to `now`.
  void finish(std::size_t term, std::size_t now) {
    for (const std::size_t operand : spec_.terms[term].operands) releaseIfDead(ownerOf(operand), now);
    for (const TileSpec::Write& write : spec_.writes) {
      if (write.term == term) std::visit([&](const auto& rule) { emit(write, rule); }, write.rule);
    }
    releaseIfDead(term, now);
  }

  /// In a tile of one row, a spread is its operand, repeated.
  std::size_t ownerOf(std::size_t term) const {
    const bool isAlias = std::holds_alternative<TileSpec::Spread>(spec_.terms[term].rule) &&
                         layout_.tileRows == 1 && !places_[term].needsAll;
    return isAlias ? spec_.terms[term].operands[0] : term;
  }

  std::int64_t countOf(const Term& term) const { return term.perRow ? layout_.tileRows : layout_.tile; }
  std::size_t bytesOf(const Term& term) const { return alignedSize(countOf(term) * sizeIn(term)); }

  std::size_t addSlot(const TileLayout::Slot& slot) {
    layout_.slots.push_back(slot);
    return layout_.slots.size() - 1;
  }

  std::size_t addWalk(const Walk& walk) {
    layout_.walks.push_back(walk);
    return layout_.walks.size() - 1;
  }

  std::size_t newRegister(std::size_t bytes) {
    const std::size_t offset = std::exchange(layout_.registerBytes, layout_.registerBytes + bytes);
    return addSlot({Home::Register, 0, static_cast<std::int64_t>(offset)});
  }

  std::size_t outputSlot(const TileSpec::Write& write) {
    const Term& term = spec_.terms[write.term];
    return addSlot({Home::Output, write.output, 0, countOf(term) * sizeIn(term), true});
  }

  /// A stored term is computed straight into its output.
  std::size_t allot(std::size_t index) {
    const Term& term = spec_.terms[index];
    Place& place = places_[index];
    if (place.store != nullptr) return place.slot = outputSlot(*place.store);
    place.borrows = true;
    const auto spare = std::ranges::find_if(spares_.rbegin(), spares_.rend(), [&](std::size_t other) {
      return spec_.terms[other].perRow == term.perRow && sizeIn(spec_.terms[other]) == sizeIn(term);
    });
    if (spare == spares_.rend()) return place.slot = newRegister(bytesOf(term));
    place.slot = places_[*spare].slot;
    spares_.erase(std::next(spare).base());
    return place.slot;
  }

  void releaseIfDead(std::size_t term, std::size_t now) {
    if (places_[term].lastUse <= now && std::exchange(places_[term].borrows, false)) spares_.push_back(term);
  }

  void addCost(const Term& term, int cost) {
    layout_.cost += countOf(term) * cost * std::max<std::int64_t>(1, sizeIn(term) / 4);
  }

  void addStep(const Step& step, const Term& term, int cost = 1) {
    layout_.steps.push_back(step);
    addCost(term, cost);
  }

  void assemble(std::size_t index, const std::shared_ptr<const Mosaic>& mosaic) {
    const Term& term = spec_.terms[index];
    for (const Mosaic::Piece& piece : mosaic->pieces())
      addSlot({Home::Input, piece.input, 0});  // for mayOverwrite
    places_[index].store = nullptr;
    places_[index].slot = addSlot({Home::Register, 0, 0});
    addStep({.kind = Kind::Assemble,
             .perRow = term.perRow,
             .result = places_[index].slot,
             .operands = {newRegister(bytesOf(term))},
             .size = sizeIn(term),
             .index = layout_.mosaics.size()},
            term);
    layout_.mosaics.push_back(mosaic);
  }

  void compute(std::size_t index, const TileSpec::Read& read) {
    if (read.mosaic) return assemble(index, read.mosaic);
    const Term& term = spec_.terms[index];
    const Walk& walk = read.walk;
    Place& place = places_[index];
    const std::int64_t size = sizeIn(term);
    const bool mayRepeat = walk.stride() == 0 && !place.needsAll;
    const bool isOneRun = walk.runs.run.size % countOf(term) == 0 && place.store == nullptr &&
                          (walk.stride() == 1 || mayRepeat);
    if (walk.isContiguous()) {
      place.slot = addSlot({Home::Input, read.input, walk.offset * size, countOf(term) * size, true});
      place.store = nullptr;
      return;
    }
    const bool isRowOfMatrix = isOneRun && walk.runs.outer.size() == 1 && walk.runs.run.size == countOf(term);
    if (isRowOfMatrix || (walk.staysPut() && mayRepeat)) {
      place.repeated = mayRepeat;
      place.slot = addSlot({Home::Input, read.input, walk.offset * size,
                            isRowOfMatrix ? walk.runs.outer[0].strides[0] * size : 0});
      return;
    }
    const std::size_t array = addSlot({Home::Input, read.input, 0});
    Step step{.kind = Kind::Gather,
              .perRow = term.perRow,
              .operands = {array},
              .size = size,
              .index = addWalk(walk)};
    const bool isSameInEachTile = countOf(term) % walk.period() == 0 && place.store == nullptr;
    if (isOneRun) {
      step.kind = Kind::Locate;
      place.repeated = mayRepeat;
      place.slot = addSlot(layout_.slots[array]);
    } else {
      place.slot = isSameInEachTile ? newRegister(bytesOf(term)) : allot(index);
    }
    step.result = place.slot;
    if (isSameInEachTile) return layout_.setup.push_back(step);
    addStep(step, term, isOneRun ? 0 : 1);
  }

  void compute(std::size_t index, const TileSpec::Map& map) {
    const Term& term = spec_.terms[index];
    Step step{.kind = Kind::Map, .perRow = term.perRow, .loop = map.code.loop};
    for (std::size_t i = 0; i < term.operands.size(); ++i) {
      const Place& operand = places_[term.operands[i]];
      step.operands[i] = operand.slot;
      step.repeated |= operand.repeated ? 1U << i : 0;
      releaseIfDead(term.operands[i], index);  // now, for the loop to run in place
    }
    step.result = allot(index);
    addStep(step, term, map.code.cost);
  }

  void compute(std::size_t index, const TileSpec::MapRows& map) {
    const std::size_t operand = spec_.terms[index].operands[0];
    addStep({.kind = Kind::MapRows,
             .perRow = true,
             .result = allot(index),
             .operands = {places_[operand].slot},
             .rowLoop = map.loop},
            spec_.terms[operand], map.cost);
  }

  void compute(std::size_t index, const TileSpec::Spread& /*spread*/) {
    const Term& term = spec_.terms[index];
    const std::size_t source = places_[term.operands[0]].slot;
    if (ownerOf(index) == index) {
      return addStep({.kind = Kind::Spread,
                      .perRow = true,
                      .result = allot(index),
                      .operands = {source},
                      .size = sizeIn(term)},
                     term);
    }
    places_[index].slot = source;
    places_[index].repeated = true;
  }

  void emit(const TileSpec::Write& write, const TileSpec::Store& /*store*/) {
    const Term& term = spec_.terms[write.term];
    if (places_[write.term].store == &write) return;
    addStep({.kind = Kind::Map,
             .perRow = term.perRow,
             .result = outputSlot(write),
             .operands = {places_[write.term].slot},
             .loop = conversion(term.type, term.type).loop},
            term);
  }

  void emit(const TileSpec::Write& write, const TileSpec::Scatter& scatter) {
    const Term& term = spec_.terms[write.term];
    addStep({.kind = Kind::Scatter,
             .perRow = term.perRow,
             .result = addSlot({Home::Output, write.output, 0}),
             .operands = {places_[write.term].slot},
             .size = sizeIn(term),
             .index = addWalk(scatter.walk)},
            term);
  }

  void emit(const TileSpec::Write& write, const TileSpec::Total& total) {
    const Term& term = spec_.terms[write.term];
    TileLayout::Total placed{total, term.type, term.perRow, write.output, 0, layout_.totalColumns};
    if (!placed.sumsTiles()) placed.slot = newRegister(bytesOf(term));
    addStep({.kind = Kind::Total,
             .perRow = term.perRow,
             .result = placed.slot,
             .operands = {places_[write.term].slot},
             .size = sizeIn(term),
             .index = layout_.totals.size()},
            term);
    layout_.totals.push_back(placed);
    layout_.totalColumns += total.columns;
  }

  const TileSpec& spec_;
  TileLayout& layout_;
  std::vector<Place> places_;
  std::vector<std::size_t> spares_;  // dead terms whose registers are free
};

/// Shares out, among the steps, the next tile of each array that is too large for L2.
std::vector<TileLayout::Prefetch> prefetchesOf(const TileLayout& layout) {
  constexpr std::size_t fewestSteps = 6;  // with less to compute, asking ahead only gets in the way
  constexpr std::int64_t cacheBytes = 1 << 20;
  std::vector<TileLayout::Prefetch> pieces;
  std::int64_t bytes = 0;
  for (const TileLayout::Slot& slot : layout.slots) bytes += slot.streams ? slot.advance : 0;
  if (layout.steps.size() < fewestSteps || bytes * (layout.count / layout.tile) < cacheBytes) return pieces;
  constexpr std::int64_t piece = 8 * bufferAlignment;
  for (std::size_t slot = 0; slot < layout.slots.size(); ++slot) {
    const std::int64_t length = layout.slots[slot].streams ? layout.slots[slot].advance : 0;
    for (std::int64_t at = 0; at < length; at += piece)
      pieces.push_back({0, slot, at, std::min(at + piece, length)});
  }
  for (std::size_t i = 0; i < pieces.size(); ++i) pieces[i].step = i * layout.steps.size() / pieces.size();
  return pieces;
}

}  // namespace

TileLayout::TileLayout(const TileSpec& spec, std::int64_t stripRows, LoopWriter* writer)
    : count(spec.count),
      width(spec.width),
      tile(tileSize(spec, stripRows)),
      tileRows(width == 0 ? 0 : tile / width) {
  slots.push_back({Home::Register, 0, 0});  // for the operands that a step does not have
  const auto isMap = [](const Term& term) { return std::holds_alternative<TileSpec::Map>(term.rule); };
  std::optional<ChainedSpec> chained;
  if (writer != nullptr && std::ranges::count_if(spec.terms, isMap) > 1) chained.emplace(spec, *writer);
  const TileSpec& ordered = chained ? chained->spec : spec;
  Placer placer(ordered, *this);
  std::size_t term = 0;
  for (const Chain& chain : chained ? std::span(chained->chains) : std::span<Chain>()) {
    while (term < chain.begin) placer.place(term++);
    placer.place(chain, *writer);
    term = chain.end;
  }
  while (term < ordered.terms.size()) placer.place(term++);
  prefetches = prefetchesOf(*this);
}

bool TileLayout::mayOverwrite(std::size_t output, std::size_t input) const {
  const auto isInput = [&](const Slot& slot) { return slot.home == Home::Input && slot.index == input; };
  const auto isOutput = [&](std::size_t slot) {
    return slots[slot].home == Home::Output && slots[slot].index == output;
  };
  const auto resultsOf = [&](const Step& step) {
    return step.kind == Kind::Chain ? std::span(loops[step.index].outputs) : std::span(&step.result, 1);
  };
  const auto write = std::ranges::find_if(
      steps, [&](const Step& step) { return std::ranges::any_of(resultsOf(step), isOutput); });
  if (write == steps.end()) return false;
  const Slot& target = slots[*std::ranges::find_if(resultsOf(*write), isOutput)];
  const auto movesWithOutput = [&](const Slot& slot) {
    return !isInput(slot) || (slot.offset == 0 && slot.streams && slot.advance == target.advance);
  };
  const auto reads = [&](const Step& step) {
    const std::span<const std::size_t> operands = step.operands;
    return std::ranges::any_of(step.kind == Kind::Chain ? loops[step.index].inputs : operands,
                               [&](std::size_t slot) { return isInput(slots[slot]); });
  };
  return target.streams && std::ranges::any_of(slots, isInput) &&
         std::ranges::all_of(slots, movesWithOutput) &&
         std::none_of(write->kind == Kind::Map || write->kind == Kind::Chain ? write + 1 : write, steps.end(),
                      reads);
}

}  // namespace dodiff::detail
