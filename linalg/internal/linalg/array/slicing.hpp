// The rules of indices and slices, for arrays and variables alike.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "dodiff/linalg/index.hpp"

#include "linalg/errors/call_site.hpp"

namespace dodiff::detail {

/// The places that a slice takes of an axis. The step is 1 where it has no effect.
struct SlicedAxis {
  SlicedAxis(const Slice& slice, std::int64_t size);

  std::int64_t first, count, step;
};

void requireStep(std::int64_t step);

/// The place, counted from 0. If it is out of range, the error names `subject`, which has this shape.
std::int64_t checkedPlace(std::string_view subject, const Shape& shape, int axis, std::int64_t place);

/// Throws if there are more indices than axes.
void requireAxesFor(std::string_view subject, const Shape& shape, std::size_t indices);

inline CallSite siteOf(std::initializer_list<Index> indices) {
  return {"operator[]", indices.size() == 0 ? std::source_location() : indices.begin()->location()};
}

}  // namespace dodiff::detail
