// The nested loops that go through a tile program's positions: some over the rows, and some along each.
#pragma once

#include <set>
#include <string>

#include "autodiff/program/c_code.hpp"
#include "linalg/walk/walk.hpp"

namespace dodiff::detail {

/// The loops are cut where the walks turn, so that a place is a sum of counters times strides. A walk whose
/// turns do not nest with the others' takes a division and a remainder.
class CTileLoops {
 public:
  CTileLoops(std::int64_t count, std::int64_t width) : width_(width), cuts_{1, width, count} {}

  /// Call this for each walk before the rest. One that is `perRow` has a place for each row.
  void fit(const Walk& walk, bool perRow);

  CLoops rows() const { return {dimensionsOf(true, {}), 'r'}; }
  CLoops columns() const { return {dimensionsOf(false, {}), 'c'}; }

  /// Where the walk is, inside the loops.
  std::string placeOf(const Walk& walk, bool perRow) const;

  /// The position of the row's start, and the distance from that.
  std::string rowStart() const { return rows().offset(1); }
  std::string column() const { return columns().offset(1); }

 private:
  /// A dimension of a walk, which steps once in `unit` positions.
  struct Digit {
    std::int64_t unit, size, stride;
  };

  std::vector<Digit> digitsOf(const Walk& walk, bool perRow) const;

  /// Array 0 goes by the digits, and array 1 by the positions.
  std::vector<Dimension> dimensionsOf(bool ofRows, const std::vector<Digit>& digits) const;

  std::int64_t width_;
  std::set<std::int64_t> cuts_;  // each divides the next
};

}  // namespace dodiff::detail
