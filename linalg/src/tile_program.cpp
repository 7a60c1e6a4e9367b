#include "linalg/tile_program.hpp"

#include <algorithm>
#include <cstring>

#include "linalg/array_access.hpp"
#include "linalg/sum_run.hpp"
#include "matrix_copy.hpp"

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

/// One thread's way through its tiles.
class Runner {
 public:
  Runner(const TileLayout& layout, const TileProgram::Arrays& arrays, std::byte* registers, std::byte** slots,
         double* totals, std::int64_t firstTile)
      : layout_(layout), slots_(slots), totals_(totals) {
    moveTo(firstTile);
    const void* stack = registers;
    const std::array<const void* const*, 3> homes = {arrays.inputs, arrays.outputs, &stack};
    for (const Slot& slot : layout.slots) {
      void* home = const_cast<void*>(homes[static_cast<int>(slot.home)][slot.index]);
      *slots++ = static_cast<std::byte*>(home) + slot.offset + first_[slot.perRow] * slot.stride;
    }
    if (layout.totalColumns != 0) std::fill_n(totals, layout.totalColumns, 0.0);
    for (const Step& step : layout.setup) run(step);
  }

  void runTile() {
    if (tilesAdded_ == 0) added_ = count_;
    if (layout_.prefetches.empty()) {
      for (const Step& step : layout_.steps) run(step);
    } else {
      runFetchingAhead();
    }
    if (++tilesAdded_ == termsPerAccumulator) flushTotals();
  }

  void next() {
    for (std::size_t i = 0; i < layout_.slots.size(); ++i)
      slots_[i] += count_[layout_.slots[i].perRow] * layout_.slots[i].stride;
    moveTo(tile_ + 1);
  }

  /// Sums are kept in their own type for a few tiles, and then in double precision.
  void flushTotals() {
    if (std::exchange(tilesAdded_, 0) == 0) return;
    for (const TileLayout::Total& total : layout_.totals) {
      inTypeOf(total, [&]<class T>(T) {
        foldRows(reinterpret_cast<T*>(slots_[total.slot]), added_[total.perRow], total.rule.columns,
                 totals_ + total.offset);
      });
    }
  }

 private:
  /// In positions, and in rows.
  using Counts = std::array<std::int64_t, 2>;

  void moveTo(std::int64_t tile) {
    tile_ = tile;
    first_ = {tile * layout_.tile, tile * layout_.tileRows};
    count_ = {layout_.tile, layout_.tileRows};
    if (const std::int64_t left = layout_.count - first_[0]; left < layout_.tile)
      count_ = {left, left / std::max<std::int64_t>(1, layout_.width)};
  }

  [[gnu::always_inline]] void run(const Step& step) const {
    if (step.kind != Step::Kind::Map) return runOther(step);
    const std::array<const void*, maxElementInputs> operands = {
        slots_[step.operands[0]], slots_[step.operands[1]], slots_[step.operands[2]]};
    step.loop(count_[step.perRow], slots_[step.result], operands.data(), step.repeated);
  }

  /// Memory would else idle while a tile is computed, and the processor while the next is loaded.
  void runFetchingAhead() const {
    auto next = layout_.prefetches.begin();
    for (std::size_t step = 0; step < layout_.steps.size(); ++step) {
      for (; next != layout_.prefetches.end() && next->step == step; ++next) {
        const std::byte* tile = slots_[next->slot];
        for (std::int64_t at = next->begin; at < next->end; at += bufferAlignment)
          __builtin_prefetch(tile + at, 0, 2);
      }
      run(layout_.steps[step]);
    }
  }

  void runOther(const Step& step) const {
    const std::int64_t first = first_[step.perRow];
    const std::int64_t count = count_[step.perRow];
    std::byte* operand = slots_[step.operands[0]];
    std::byte*& result = slots_[step.result];
    switch (step.kind) {
      case Step::Kind::MapRows:
        return step.rowLoop(count, layout_.width, result, operand);
      case Step::Kind::Locate:
        result = operand + layout_.walks[step.index].placeOf(first) * step.size;
        return;
      case Step::Kind::Gather:
        return layout_.walks[step.index].gather(step.size, operand, first, count, result);
      case Step::Kind::Spread:
        return copyMatrix(step.size, operand, {count, {1, layout_.width}}, {layout_.width, {0, 1}}, result);
      case Step::Kind::Scatter:
        return layout_.walks[step.index].scatter(step.size, operand, first, count, result);
      default:
        if (tilesAdded_ == 0) return copyBytes(operand, count * step.size, result);
        return inTypeOf(layout_.totals[step.index], [&]<class T>(T) {
          addTo(reinterpret_cast<T*>(result), reinterpret_cast<const T*>(operand), count);
        });
    }
  }

  const TileLayout& layout_;
  std::byte** slots_;
  double* totals_;
  std::int64_t tile_ = 0;
  Counts first_ = {}, count_ = {};
  Counts added_ = {};  // how much of the running sums is set
  std::int64_t tilesAdded_ = 0;
};

}  // namespace

TileProgram::TileProgram(const TileSpec& spec, const Strips& strips)
    : layout_(spec, strips.rows), stripTiles_(strips.rows == 0 ? 1 : strips.rows / layout_.tileRows) {
  const std::int64_t stripSize = stripTiles_ * layout_.tile;
  const std::int64_t count = ceilDivide(layout_.count, stripSize);
  // One thread adds up the tasks' totals, so a task has many rows for each.
  constexpr std::int64_t rowsForTotals = 32;
  const std::int64_t forTotals = rowsForTotals * static_cast<std::int64_t>(layout_.totalColumns) / stripSize;
  tasks_ = spec.canFail() ? Tasks::serial(count)
                          : Tasks(count, std::max(grainFor(stripTiles_ * layout_.cost + strips.cost),
                                                  std::min(forTotals, count / 2)));
}

std::size_t TileProgram::scratchBytes() const {
  return tasks_.count() * layout_.totalColumns * sizeof(double);
}

void TileProgram::runTask(const Arrays& arrays, std::int64_t begin, std::int64_t end, const void* context,
                          void (*make)(const void*, std::int64_t)) const {
  auto* stack = static_cast<std::byte*>(__builtin_alloca_with_align(
      layout_.registerBytes + layout_.slots.size() * sizeof(void*), 8 * bufferAlignment));
  double* totals = static_cast<double*>(arrays.scratch);
  if (begin != 0) totals += tasks_.indexOf(begin) * layout_.totalColumns;
  Runner runner(layout_, arrays, stack, reinterpret_cast<std::byte**>(stack + layout_.registerBytes), totals,
                begin * stripTiles_);
  std::int64_t left =
      std::min(layout_.count, end * stripTiles_ * layout_.tile) - begin * stripTiles_ * layout_.tile;
  for (std::int64_t strip = begin; strip < end; ++strip) {
    make(context, strip);
    for (std::int64_t tile = 0; tile < stripTiles_ && left > 0; ++tile) {
      runner.runTile();
      left -= layout_.tile;
      if (left > 0) runner.next();
    }
  }
  runner.flushTotals();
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
