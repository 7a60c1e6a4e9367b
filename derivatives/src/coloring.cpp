#include "coloring.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <numeric>
#include <tuple>

namespace dodiff::detail {
namespace {

using Lines = std::vector<std::uint32_t>;

/// The rows that have entries, longest first.
Lines byLength(const Pattern& pattern) {
  Lines rows;
  for (std::uint32_t row = 0; row < pattern.rowCount(); ++row) {
    if (!pattern.row(row).empty()) rows.push_back(row);
  }
  std::ranges::sort(rows, {},
                    [&](std::uint32_t row) { return std::pair(-std::ssize(pattern.row(row)), row); });
  return rows;
}

/// Gives each of these rows in turn the first colour that none of its columns has yet, leaving out the
/// `ignored` columns. The colours are handed out 64 at a time, so that a column's are one word. It gives up
/// at `tooMany`.
Coloring firstFit(const Pattern& pattern, Lines rows, const std::vector<bool>& ignored,
                  std::int32_t tooMany) {
  Coloring coloring{std::vector(pattern.rowCount(), Coloring::none)};
  for (std::int32_t base = 0; !rows.empty() && coloring.count < tooMany; base += 64) {
    std::vector<std::uint64_t> taken(pattern.columnCount);
    std::erase_if(rows, [&](std::uint32_t row) {
      std::uint64_t all = 0;
      bool isNeeded = false;
      for (const std::uint32_t column : pattern.row(row)) {
        if (ignored[column]) continue;
        isNeeded = true;
        all |= taken[column];
        if (all == UINT64_MAX) return false;
      }
      if (!isNeeded) return true;
      const int free = std::countr_one(all);
      for (const std::uint32_t column : pattern.row(row)) taken[column] |= std::uint64_t{1} << free;
      coloring.colors[row] = base + free;
      coloring.count = std::max(coloring.count, base + free + 1);
      return true;
    });
  }
  if (!rows.empty()) coloring.count = tooMany;
  return coloring;
}

/// A matrix whose longest rows are coloured as rows, and the rest by their columns.
struct Split {
  const Pattern* matrix;
  const Pattern* transposed;
  Lines longRows;
  std::int64_t fewestPasses;
};

/// The split with the lowest bound on its passes, and the one with no long rows.
std::vector<Split> splitsOf(const Pattern& matrix, const Pattern& transposed) {
  const Lines rows = byLength(matrix);
  const auto lengthAt = [&](std::size_t i) { return i < rows.size() ? std::ssize(matrix.row(rows[i])) : 0; };
  std::vector<std::int64_t> inColumn(matrix.columnCount);
  std::int64_t fullest = 0;
  std::int64_t fewest = lengthAt(0);
  std::ptrdiff_t best = 0;
  for (std::size_t i = 0; i + 1 < rows.size() && fullest < fewest; ++i) {
    for (const std::uint32_t column : matrix.row(rows[i])) fullest = std::max(fullest, ++inColumn[column]);
    if (fullest + lengthAt(i + 1) >= fewest) continue;
    fewest = fullest + lengthAt(i + 1);
    best = static_cast<std::ptrdiff_t>(i + 1);
  }
  std::vector<Split> splits = {{&matrix, &transposed, {}, lengthAt(0)}};
  if (best != 0) splits.push_back({&matrix, &transposed, {rows.begin(), rows.begin() + best}, fewest});
  return splits;
}

Compression compressedBy(const Split& split, std::int32_t tooMany) {
  Lines columns(split.matrix->columnCount);
  std::iota(columns.begin(), columns.end(), 0);
  std::vector<bool> isLong(split.matrix->rowCount());
  for (const std::uint32_t row : split.longRows) isLong[row] = true;
  Coloring ofColumns = firstFit(*split.transposed, columns, isLong, tooMany);
  Coloring ofRows = firstFit(*split.matrix, split.longRows, std::vector<bool>(columns.size()), tooMany);
  return {Compression::Kind::LongRowsInReverse, std::move(ofColumns), std::move(ofRows)};
}

}  // namespace

Compression::Place Compression::placeOf(std::int64_t row, std::int64_t column) const {
  if (kind == Kind::Symmetric && rows.colors[column] < rows.colors[row])
    return {false, rows.colors[column], row};
  const bool isForward = kind == Kind::LongRowsInReverse
                             ? rows.colors[row] == Coloring::none
                             : kind == Kind::LongColumnsForward && columns.colors[column] != Coloring::none;
  return isForward ? Place{true, columns.colors[column], row} : Place{false, rows.colors[row], column};
}

Compression compressionOf(const Pattern& pattern, Modes modes) {
  const Pattern transposed = pattern.transposed();
  std::vector<Split> splits;
  if (modes != Modes::Reverse) splits = splitsOf(pattern, transposed);
  if (modes != Modes::Forward) std::ranges::move(splitsOf(transposed, pattern), std::back_inserter(splits));
  if (modes != Modes::Both) splits.resize(1);
  // Among equals, one mode is better than two, and forward mode stores nothing of a loop.
  std::ranges::sort(splits, {}, [&](const Split& split) {
    return std::tuple(split.fewestPasses, !split.longRows.empty(), split.matrix != &pattern);
  });

  Compression best{};
  std::int32_t passes = INT32_MAX / 2;
  for (const Split& split : splits) {
    if (split.fewestPasses >= passes) break;
    Compression other = compressedBy(split, passes);
    if (other.passes() >= passes) continue;
    if (split.matrix == &transposed)
      other = {Compression::Kind::LongColumnsForward, std::move(other.rows), std::move(other.columns)};
    passes = other.passes();
    best = std::move(other);
  }
  return best;
}

/// Powell and Toint's direct method. Once a row has a colour, its column is known too, and no longer keeps
/// other rows apart. The longest rows come first, so that a few which touch all the others cost a colour
/// each.
Compression symmetricCompressionOf(const Pattern& pattern) {
  Coloring coloring{std::vector(pattern.rowCount(), Coloring::none)};
  std::vector<std::int32_t> takenBy(pattern.rowCount(), Coloring::none);
  Lines columns = pattern.columns;  // in each row, those that are known move to the front
  std::vector<std::int64_t> firstUnknown = pattern.starts;
  for (Lines rows = byLength(pattern); !rows.empty(); ++coloring.count) {
    const std::int32_t color = coloring.count;
    std::erase_if(rows, [&](std::uint32_t row) {
      for (std::int64_t i = firstUnknown[row]; i < pattern.starts[row + 1]; ++i) {
        const std::int32_t its = coloring.colors[columns[i]];
        if (its != Coloring::none && its != color) {
          std::swap(columns[i], columns[firstUnknown[row]++]);
        } else if (takenBy[columns[i]] == color) {
          return false;
        }
      }
      for (std::int64_t i = firstUnknown[row]; i < pattern.starts[row + 1]; ++i) takenBy[columns[i]] = color;
      coloring.colors[row] = color;
      return true;
    });
  }
  return {Compression::Kind::Symmetric, {}, std::move(coloring)};
}

}  // namespace dodiff::detail
