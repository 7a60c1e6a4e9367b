#include "tiles/tile_size.hpp"

#include <algorithm>

namespace dodiff::detail {
namespace {

/// Several registers of this size, and the arrays that stream past them, fit in L1.
constexpr std::int64_t tileBytes = 4096;

std::int64_t largestDivisor(std::int64_t number, std::int64_t atMost) {
  std::int64_t divisor = std::min(number, atMost);
  while (number % divisor != 0) --divisor;
  return divisor;
}

/// What tiles should hold a whole number of, for a broadcast to look the same in each; or 0.
std::int64_t patternLength(const TileSpec& spec, std::int64_t capacity) {
  for (const TileSpec::Term& term : spec.terms) {
    const auto* read = std::get_if<TileSpec::Read>(&term.rule);
    if (read == nullptr || read->walk.isContiguous() || read->walk.staysPut()) continue;
    return read->walk.period() <= capacity / 2 ? read->walk.period() : read->walk.runs.run.size;
  }
  return 0;
}

bool readsSlice(const TileSpec::Term& term) {
  const auto* read = std::get_if<TileSpec::Read>(&term.rule);
  return read != nullptr && read->walk.stride() == 1 && !read->walk.isContiguous() && !read->walk.repeats();
}

}  // namespace

std::int64_t tileSize(const TileSpec& spec, std::int64_t stripRows) {
  std::int64_t widest = sizeof(float);
  std::int64_t computed = 0;
  for (const TileSpec::Term& term : spec.terms) {
    widest = std::max(widest, static_cast<std::int64_t>(sizeOf(term.type)));
    computed += std::holds_alternative<TileSpec::Read>(term.rule) ? 0 : 1;
  }
  const std::int64_t capacity = tileBytes / widest;
  if (stripRows != 0)
    return spec.width * largestDivisor(stripRows, std::max<std::int64_t>(1, capacity / spec.width));
  if (spec.count <= capacity) return spec.count;

  constexpr std::int64_t wholeBlocks = 64;
  const std::int64_t pattern = spec.width != 0 ? spec.width : patternLength(spec, capacity);
  const std::int64_t unit = pattern != 0 ? pattern : wholeBlocks;
  // In a tile of one run, a slice or a lone op's broadcast operand is read where it lies.
  const bool prefersRuns = spec.width == 0 && (computed == 1 || std::ranges::any_of(spec.terms, readsSlice));
  if (unit <= capacity / (prefersRuns ? 4 : 2)) {
    const std::int64_t units = ceilDivide(spec.count, unit);
    return std::min(spec.count, unit * ceilDivide(units, ceilDivide(units, capacity / unit)));
  }
  if (spec.width != 0 || unit <= 2 * capacity) return unit;
  const std::int64_t divisor = largestDivisor(unit, capacity);
  return divisor >= capacity / 4 ? divisor : capacity;
}

}  // namespace dodiff::detail
