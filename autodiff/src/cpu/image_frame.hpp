// NHWC images in a frame of zeros, in which every tap of every window lies at a pixel's offset plus a tap's.
#pragma once

#include <cstring>

#include "autodiff/program/window_steps.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/product/indexed_product.hpp"

namespace dodiff::detail {

using OffsetTable = IndexedProductSpec::Table;

/// `count` offsets, `step` apart.
inline OffsetTable series(std::int64_t count, std::int64_t step) {
  OffsetTable offsets;
  offsets.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) offsets.push_back(i * step);
  return offsets;
}

/// One axis of an image in its frame.
struct Margins {
  static Margins aroundInput(const Windows& windows) {
    const std::int64_t end = windows.place(windows.count - 1, windows.size - 1) + 1;
    return {windows.before, windows.length, std::max<std::int64_t>(0, end - windows.length)};
  }

  /// Room for the windows that would hold some cell of the input, had they been taken.
  static Margins aroundOutput(const Windows& windows) {
    const std::int64_t end = (windows.length - 1 + windows.before) / windows.stride + 1;
    return {std::max<std::int64_t>(0, windows.extent() - 1 - windows.before) / windows.stride, windows.count,
            std::max<std::int64_t>(0, end - windows.count)};
  }

  std::int64_t total() const { return before + length + after; }
  bool holds(std::int64_t cell) const { return cell >= before && cell < before + length; }

  std::int64_t before, length, after;
};

struct ImageFrame {
  static ImageFrame bare(std::int64_t height, std::int64_t width, std::int64_t channels) {
    return {{0, height, 0}, {0, width, 0}, channels};
  }

  bool hasMargins() const { return rows.total() != rows.length || columns.total() != columns.length; }
  std::int64_t imageSize() const { return Shape{rows.total(), columns.total(), channels}.elementCount(); }

  /// The offsets of some channels of some cells.
  OffsetTable at(const OffsetTable& someRows, const OffsetTable& someColumns,
                 const OffsetTable& someChannels = {0}) const {
    OffsetTable offsets;
    offsets.reserve(someRows.size() * someColumns.size() * someChannels.size());
    for (const std::int64_t row : someRows) {
      for (const std::int64_t column : someColumns) {
        for (const std::int64_t channel : someChannels)
          offsets.push_back((row * columns.total() + column) * channels + channel);
      }
    }
    return offsets;
  }

  /// Copies lines from `begin` up to `end`, counted through all the framed images.
  void fill(const std::byte* from, std::int64_t begin, std::int64_t end, std::int64_t elementSize,
            std::byte* to) const {
    const std::int64_t pixel = channels * elementSize;
    for (std::int64_t line = begin; line < end; ++line) {
      std::byte* framed = to + line * columns.total() * pixel;
      const std::int64_t row = line % rows.total() - rows.before;
      const std::int64_t copied = row >= 0 && row < rows.length ? columns.length : 0;
      std::memset(framed, 0, columns.before * pixel);
      if (copied != 0)
        copyBytes(from + (line / rows.total() * rows.length + row) * copied * pixel, copied * pixel,
                  framed + columns.before * pixel);
      std::memset(framed + (columns.before + copied) * pixel, 0,
                  (columns.length - copied + columns.after) * pixel);
    }
  }

  Margins rows, columns;
  std::int64_t channels;
};

}  // namespace dodiff::detail
