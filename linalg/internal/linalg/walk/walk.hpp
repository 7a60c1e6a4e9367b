#pragma once

#include <cstdint>
#include <optional>

#include "linalg/array/strides.hpp"

namespace dodiff::detail {

/// Part of a contiguous array: where its first element is, and how to walk it. Strides may be negative.
struct Window {
  std::int64_t offset;
  Strides strides;
};

/// A sequence of places in a contiguous array. Its positions are counted from 0, whatever shape they came
/// from, so a reshape leaves a walk as it is.
struct Walk {
  Walk(const Shape& shape, const Window& window) : offset(window.offset), runs(shape, {&window.strides, 1}) {}

  static Walk straight(std::int64_t count) { return {Shape{count}, {0, {1}}}; }

  std::int64_t count() const { return positionCount(runs.outer) * runs.run.size; }
  std::int64_t stride() const { return runs.run.strides[0]; }

  bool isContiguous() const { return runs.outer.empty() && (runs.run.size == 1 || stride() == 1); }
  bool isStraight() const { return offset == 0 && isContiguous(); }
  bool staysPut() const { return runs.outer.empty() && stride() == 0; }
  bool repeats() const;

  /// Whether it goes straight through the array, but stays `width` times on each place.
  bool dwells(std::int64_t width) const;

  /// After how many positions it starts again.
  std::int64_t period() const;

  /// Takes this walk's places as positions of `inner`. Nothing if the places of those are not a walk.
  std::optional<Walk> through(const Walk& inner) const;

  /// The same walk by the axes of a shape with as many elements, if it can be told so.
  std::optional<Window> over(const Shape& shape) const;

  std::int64_t placeOf(std::int64_t position) const;

  /// Copy the elements of `size` bytes at `count` positions from `first` on, to or from a contiguous buffer.
  void gather(std::int64_t size, const void* array, std::int64_t first, std::int64_t count,
              void* buffer) const;
  void scatter(std::int64_t size, const void* buffer, std::int64_t first, std::int64_t count,
               void* array) const;

  bool operator==(const Walk&) const = default;

  std::int64_t offset;
  Runs runs;
};

}  // namespace dodiff::detail
