// Convolution and pooling of NHWC images x into y, and their adjoints.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "dodiff/linalg/data_type.hpp"

#include "linalg/array/strides.hpp"
#include "linalg/product/matrix_product.hpp"

namespace dodiff::detail {

/// The windows along one axis. Each has `size` taps, `dilation` apart.
struct Windows {
  std::int64_t extent() const { return (size - 1) * dilation + 1; }

  /// No cell lies in more windows than this.
  std::int64_t mostOverlap() const { return std::min({count, size, ceilDivide(extent(), stride)}); }

  /// Where a tap lies in the input; in the padding if that is below 0, or not below the length.
  std::int64_t place(std::int64_t window, std::int64_t tap) const {
    return window * stride - before + tap * dilation;
  }

  /// The cells of the input that a window spans are those from begin up to end.
  std::int64_t begin(std::int64_t window) const { return std::max<std::int64_t>(0, place(window, 0)); }
  std::int64_t end(std::int64_t window) const { return std::min(length, place(window, 0) + extent()); }

  /// The taps that lie inside the input are those from the first up to the second.
  std::pair<std::int64_t, std::int64_t> tapsInside(std::int64_t window) const {
    const auto reaching = [&](std::int64_t cell) {
      const std::int64_t distance = std::max<std::int64_t>(0, cell - place(window, 0));
      return std::min(size, dilation == 1 ? distance : ceilDivide(distance, dilation));
    };
    return {reaching(0), reaching(length)};
  }

  std::int64_t length, size, stride, dilation;
  std::int64_t count = unknownSize;
  std::int64_t before = 0;  // the cells of padding before the input
};

/// Its filter w is [rows.size, columns.size, inputs, groups * outputs]. In Float32, a sum of more than 65,536
/// terms over the taps is to be made in double precision.
struct ConvolutionStep {
  enum class Kind : std::uint8_t {
    Forward,         // y, from x and w
    InputGradient,   // x, from y and w
    FilterGradient,  // w, from x and y
  };

  /// How many terms each element of y has.
  std::int64_t depth() const { return rows.size * columns.size * inputs; }

  bool needsDoubles() const {
    const std::int64_t terms = kind == Kind::Forward ? depth() : rows.size * columns.size * outputs;
    return type == DataType::Float32 && kind != Kind::FilterGradient && terms > (1 << 16);
  }

  /// Whether its result is made one whole pixel after another.
  bool goesByPixels() const {
    return !needsDoubles() && (kind == Kind::Forward ||
                               (kind == Kind::InputGradient && rows.stride == 1 && columns.stride == 1));
  }

  /// With one group, y is this product of the patches of x, a row for each, and the filter.
  ProductSpec asProduct() const {
    const std::int64_t pixels = images * rows.count * columns.count;
    return {
        type, {{pixels, depth()}, false}, {{depth(), groups * outputs}, false}, {pixels, groups * outputs}};
  }

  Kind kind;
  DataType type;
  std::int64_t images;
  Windows rows, columns;
  std::int64_t groups, inputs, outputs;  // the last two are the channels of one group
  bool packedFilter = false;             // as for that product
};

/// A NaN counts as a maximum. In Float32, an adjoint is to be made in double precision where more than 256
/// windows overlap.
struct PoolingStep {
  enum class Kind : std::uint8_t {
    PickAtMaxima,  // from each window of the first input, the element where the second has its first maximum
    AddAtMaxima,   // adds each element of the first input at that place in its window
    Average,
    SpreadAverage,  // the adjoint of that
  };

  bool needsDoubles() const {
    return type == DataType::Float32 && (kind == Kind::AddAtMaxima || kind == Kind::SpreadAverage) &&
           rows.mostOverlap() * columns.mostOverlap() > 256;
  }

  Kind kind;
  DataType type;
  std::int64_t images;
  Windows rows, columns;
  std::int64_t channels;
  bool countPadding;  // an average divides by all of its window, not just by what lies inside the image
};

}  // namespace dodiff::detail
