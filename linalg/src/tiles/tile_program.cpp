#include "linalg/tiles/tile_program.hpp"

#include <algorithm>
#include <array>

#include "linalg/array/array_access.hpp"
#include "linalg/reduce/sum_run.hpp"
#include "linalg/threads/thread_scratch.hpp"
#include "walk/matrix_copy.hpp"

namespace dodiff::detail {
namespace {

using Step = TileLayout::Step;
using Slot = TileLayout::Slot;

template <class T>
void addTo(T* __restrict sums, const T* __restrict terms, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) sums[i] += terms[i];
}

/// Adds the rows pairwise, which takes whole registers however short they are.
template <class T>
void foldRows(T* sums, std::int64_t count, std::int64_t columns, double* totals) {
  for (std::int64_t rows = count / columns; rows > 1; rows -= rows / 2)
    addTo(sums, sums + (rows - rows / 2) * columns, rows / 2 * columns);
  for (std::int64_t i = 0; i < columns; ++i) totals[i] += sums[i];
}

template <class Body>
void inTypeOf(const TileLayout::Total& total, const Body& body) {
  if (total.type == DataType::Float32) return body(float{});
  body(double{});
}

/// Where a slot is in a tile.
struct Track {
  std::byte* at(std::int64_t tile) const { return start + tile * advance; }

  std::byte* start;
  std::int64_t advance;
};

/// What a Runner needs for its registers and its tracks.
std::size_t runnerBytes(const TileLayout& layout) {
  return layout.registerBytes + layout.slots.size() * sizeof(Track);
}

/// A small program takes a few nanoseconds, so it is spared the search for its thread's scratch memory.
constexpr std::size_t mostStackBytes = 8 << 10;

/// One thread's way through its tiles. Little is written between two loops: a loop that streams through
/// memory is held up by every other store.
class Runner {
 public:
  Runner(const TileLayout& layout, const TileProgram::Arrays& arrays, const void* registers, Track* tracks,
         double* totals)
      : layout_(layout), inputs_(arrays.inputs), tracks_(tracks), totals_(totals) {
    const std::array<const void* const*, 3> homes = {arrays.inputs, arrays.outputs, &registers};
    for (const Slot& slot : layout.slots) {
      void* home = const_cast<void*>(homes[static_cast<int>(slot.home)][slot.index]);
      *tracks++ = {static_cast<std::byte*>(home) + slot.offset, slot.advance};
    }
    if (layout.totalColumns != 0) std::fill_n(totals, layout.totalColumns, 0.0);
    for (const Step& step : layout.setup) run(step, tileAt(0), false);
  }

  void move(std::size_t input, void* start) const {
    for (std::size_t i = 0; i < layout_.slots.size(); ++i) {
      if (layout_.slots[i].home == Slot::Home::Input && layout_.slots[i].index == input)
        tracks_[i].start = static_cast<std::byte*>(start);
    }
  }

  /// Running sums are kept in their own type for a few tiles, and then in double precision.
  void run(std::int64_t begin, std::int64_t end) const {
    for (; begin < end; begin += termsPerAccumulator) {
      for (std::int64_t index = begin, last = std::min(end, begin + termsPerAccumulator); index < last;
           ++index) {
        const Tile tile = tileAt(index);
        if (layout_.prefetches.empty()) {
          for (const Step& step : layout_.steps) run(step, tile, index == begin);
        } else {
          runFetchingAhead(tile, index == begin);
        }
      }
      for (const TileLayout::Total& total : layout_.totals) {
        if (total.sumsTiles()) continue;
        inTypeOf(total, [&]<class T>(T) {
          foldRows(reinterpret_cast<T*>(tracks_[total.slot].start), tileAt(begin).countOf(total.perRow),
                   total.rule.columns, totals_ + total.offset);
        });
      }
    }
  }

 private:
  struct Tile {
    std::int64_t countOf(bool perRow) const { return perRow ? rows : count; }

    std::int64_t index, count, rows;
  };

  Tile tileAt(std::int64_t index) const {
    const std::int64_t left = layout_.count - index * layout_.tile;
    if (left >= layout_.tile) return {index, layout_.tile, layout_.tileRows};
    return {index, left, left / std::max<std::int64_t>(1, layout_.width)};
  }

  [[gnu::always_inline]] void run(const Step& step, Tile tile, bool startsSums) const {
    const std::int64_t count = tile.countOf(step.perRow);
    const auto first = [&] { return tile.index * (step.perRow ? layout_.tileRows : layout_.tile); };
    std::byte* operand = tracks_[step.operands[0]].at(tile.index);
    std::byte* result = tracks_[step.result].at(tile.index);
    if (step.kind == Step::Kind::Map) {
      const std::array<const void*, maxElementInputs> operands = {
          operand, tracks_[step.operands[1]].at(tile.index), tracks_[step.operands[2]].at(tile.index)};
      return step.loop(count, result, operands.data(), step.repeated);
    }
    switch (step.kind) {
      case Step::Kind::MapRows:
        return step.rowLoop(count, layout_.width, result, operand);
      case Step::Kind::Chain:
        return runChain(layout_.loops[step.index], tile.index, count);
      case Step::Kind::Locate:
        tracks_[step.result].start = operand + layout_.walks[step.index].placeOf(first()) * step.size;
        return;
      case Step::Kind::Gather:
        return layout_.walks[step.index].gather(step.size, operand, first(), count, result);
      case Step::Kind::Assemble:
        tracks_[step.result].start = static_cast<std::byte*>(const_cast<void*>(
            layout_.mosaics[step.index]->read(step.size, inputs_, first(), count, operand)));
        return;
      case Step::Kind::Spread:
        return copyMatrix(step.size, operand, {count, {1, layout_.width}}, {layout_.width, {0, 1}}, result);
      case Step::Kind::Scatter:
        return layout_.walks[step.index].scatter(step.size, operand, first(), count, result);
      default:
        return addUp(layout_.totals[step.index], operand, count, result, startsSums);
    }
  }

  [[gnu::noinline]] void runChain(const TileLayout::Loop& loop, std::int64_t tile, std::int64_t count) const {
    auto* inputs =
        static_cast<void**>(__builtin_alloca((loop.inputs.size() + loop.outputs.size()) * sizeof(void*)));
    const auto addressOf = [&](std::size_t slot) { return tracks_[slot].at(tile); };
    void** outputs = std::ranges::transform(loop.inputs, inputs, addressOf).out;
    std::ranges::transform(loop.outputs, outputs, addressOf);
    reinterpret_cast<WrittenLoop>(*loop.entry)(inputs, outputs, tracks_[loop.scratch].start, count);
  }

  void addUp(const TileLayout::Total& total, const void* tile, std::int64_t count, void* sums,
             bool startsSums) const {
    inTypeOf(total, [&]<class T>(T) {
      const T* terms = static_cast<const T*>(tile);
      if (total.sumsTiles()) {
        totals_[total.offset] += sumRun(terms, count);
      } else if (startsSums) {
        std::copy_n(terms, count, static_cast<T*>(sums));
      } else {
        addTo(static_cast<T*>(sums), terms, count);
      }
    });
  }

  /// Memory would else idle while a tile is computed, and the processor while the next is loaded.
  [[gnu::noinline]] void runFetchingAhead(Tile tile, bool startsSums) const {
    auto next = layout_.prefetches.begin();
    for (std::size_t step = 0; step < layout_.steps.size(); ++step) {
      for (; next != layout_.prefetches.end() && next->step == step; ++next) {
        const std::byte* ahead = tracks_[next->slot].at(tile.index + 1);
        for (std::int64_t at = next->begin; at < next->end; at += bufferAlignment)
          __builtin_prefetch(ahead + at, 0, 2);
      }
      run(layout_.steps[step], tile, startsSums);
    }
  }

  const TileLayout& layout_;
  const void* const* inputs_;
  Track* tracks_;
  double* totals_;
};

}  // namespace

TileProgram::TileProgram(const TileSpec& spec, const Strips& strips, LoopWriter* writer)
    : layout_(spec, strips.across > 1 ? 1 : strips.rows, writer),
      tileCount_(ceilDivide(layout_.count, layout_.tile)),
      stripTiles_(strips.rows == 0 ? 1 : strips.rows / layout_.tileRows),
      across_(strips.across) {
  planRegisters(runnerBytes(layout_));
  const std::int64_t count = ceilDivide(tileCount_ / across_, stripTiles_) * across_;
  // One thread adds up the tasks' totals, so a task has many rows for each.
  constexpr std::int64_t rowsForTotals = 32;
  const std::int64_t forTotals =
      rowsForTotals * static_cast<std::int64_t>(layout_.totalColumns) / (stripTiles_ * layout_.tile);
  const std::int64_t grain =
      std::max(grainFor(stripTiles_ * layout_.cost + strips.cost), std::min(forTotals, count / 2));
  tasks_ = spec.canFail()           ? Tasks::serial(count)
           : layout_.totals.empty() ? Tasks(count, grain)
                                    : Tasks::ofFixedCut(count, grain);
}

std::size_t TileProgram::scratchBytes() const {
  return tasks_.count() * layout_.totalColumns * sizeof(double);
}

void TileProgram::runTask(const Arrays& arrays, std::int64_t begin, std::int64_t end,
                          const Maker& maker) const {
  alignas(bufferAlignment) std::array<std::byte, mostStackBytes> stack;
  const std::size_t bytes = runnerBytes(layout_);
  std::byte* memory = bytes <= stack.size() ? stack.data() : threadScratch(bytes).registers();
  double* totals = static_cast<double*>(arrays.scratch);
  if (begin != 0) totals += tasks_.indexOf(begin) * layout_.totalColumns;
  const Runner runner(layout_, arrays, memory, reinterpret_cast<Track*>(memory + layout_.registerBytes),
                      totals);
  if (maker.make == nullptr) return runner.run(begin, end);
  for (std::int64_t strip = begin; strip < end; ++strip) {
    runner.move(maker.input, maker.make(maker.context, strip));
    const std::int64_t first = across_ == 1 ? strip * stripTiles_ : strip / across_ * stripTiles_ * across_;
    const std::int64_t last = std::min(tileCount_, first + stripTiles_ * across_);
    if (across_ == 1) {
      runner.run(first, last);
      continue;
    }
    for (std::int64_t tile = first + strip % across_; tile < last; tile += across_)
      runner.run(tile, tile + 1);
  }
}

void TileProgram::storeTotals(const Arrays& arrays) const {
  auto* totals = static_cast<double*>(arrays.scratch);
  const auto columns = static_cast<std::int64_t>(layout_.totalColumns);
  for (std::int64_t task = 1; task < tasks_.count(); ++task) addTo(totals, totals + task * columns, columns);
  for (const TileLayout::Total& total : layout_.totals) {
    inTypeOf(total, [&]<class T>(T) {
      std::transform(totals + total.offset, totals + total.offset + total.rule.columns,
                     static_cast<T*>(arrays.outputs[total.output]),
                     [divisor = total.rule.divisor](double sum) { return fromTotal<T>(sum, divisor); });
    });
  }
}

}  // namespace dodiff::detail
