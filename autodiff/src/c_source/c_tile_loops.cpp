#include "c_source/c_tile_loops.hpp"

#include <algorithm>
#include <iterator>

#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

std::string sumText(const std::string& a, const std::string& b) {
  return a == "0" ? b : b == "0" ? a : a + " + " + b;
}

}  // namespace

void CTileLoops::fit(const Walk& walk, bool perRow) {
  for (const Digit& digit : digitsOf(walk, perRow)) {
    const auto nests = [&](std::int64_t cut) { return cut % digit.unit == 0 || digit.unit % cut == 0; };
    if (std::ranges::all_of(cuts_, nests)) cuts_.insert(digit.unit);
  }
}

std::string CTileLoops::placeOf(const Walk& walk, bool perRow) const {
  const std::string position = sumText(rowStart(), perRow ? "0" : column());
  std::vector<Digit> fitting;
  std::string others = "0";
  for (const Digit& digit : digitsOf(walk, perRow)) {
    if (cuts_.contains(digit.unit) && cuts_.contains(digit.unit * digit.size)) {
      fitting.push_back(digit);
    } else if (digit.stride != 0) {
      others =
          sumText(others, fmt::format("({}) / {} % {} * {}", position, digit.unit, digit.size, digit.stride));
    }
  }
  return sumText(sumText(CLoops(dimensionsOf(true, fitting), 'r').offset(0, walk.offset),
                         CLoops(dimensionsOf(false, fitting), 'c').offset(0)),
                 others);
}

std::vector<CTileLoops::Digit> CTileLoops::digitsOf(const Walk& walk, bool perRow) const {
  std::vector<Digit> digits;
  std::int64_t unit = walk.count() * (perRow ? width_ : 1);
  for (const Dimension& dimension : allDimensions(walk.runs))
    digits.push_back({unit /= dimension.size, dimension.size, dimension.strides[0]});
  return digits;
}

std::vector<Dimension> CTileLoops::dimensionsOf(bool ofRows, const std::vector<Digit>& digits) const {
  std::vector<Dimension> dimensions;
  for (auto cut = cuts_.rbegin(); std::next(cut) != cuts_.rend(); ++cut) {
    const std::int64_t unit = *std::next(cut);
    if ((unit >= width_) != ofRows) continue;
    Dimension& dimension = dimensions.emplace_back(Dimension{*cut / unit, {0, unit}});
    for (const Digit& digit : digits) {
      if (digit.unit <= unit && unit < digit.unit * digit.size)
        dimension.strides[0] = unit / digit.unit * digit.stride;
    }
  }
  return dimensions;
}

}  // namespace dodiff::detail
