// Convolutions, pools and their adjoints. Images are [batch, height, width, channels], and filters are
// [height, width, input channels of a group, output channels].

#include <algorithm>
#include <cmath>

#include "plain/references.hpp"

namespace dodiff::test::plain {
namespace {

/// How a window moves along one spatial axis. Without "pads", the padding is TensorFlow's SAME.
struct Slide {
  Slide(const Call& call, std::size_t axis, std::int64_t length, std::int64_t taps)
      : stride(call.list("strides")[axis]), dilation(call.list("dilations")[axis]) {
    const std::int64_t span = (taps - 1) * dilation + 1;
    if (call.attributes.contains("pads")) {
      before = call.list("pads")[2 * axis];
      const std::int64_t padded = before + length + call.list("pads")[2 * axis + 1];
      while (count * stride + span <= padded) ++count;
    } else {
      while (count * stride < length) ++count;
      before = std::max<std::int64_t>((count - 1) * stride + span - length, 0) / 2;
    }
  }

  std::int64_t cell(std::int64_t window, std::int64_t tap) const {
    return window * stride + tap * dilation - before;
  }

  std::int64_t stride, dilation, before = 0, count = 0;
};

/// A cell of a window, and the pixel of x that lies under it. Both are numbered in row-major order.
struct Tap {
  std::int64_t cell, pixel;
};

/// For each pixel of y, the taps that do not fall on padding.
struct Windows {
  Windows(const Call& call, const List& x, const List& window, std::int64_t channels) {
    const Slide rows(call, 0, x[1], window[0]);
    const Slide columns(call, 1, x[2], window[1]);
    y = {x[0], rows.count, columns.count, channels};
    forEachIndex({x[0], rows.count, columns.count}, [&](const List& at, std::int64_t) {
      std::vector<Tap>& inside = taps.emplace_back();
      for (std::int64_t i = 0; i < window[0]; ++i) {
        for (std::int64_t j = 0; j < window[1]; ++j) {
          const std::int64_t row = rows.cell(at[1], i);
          const std::int64_t column = columns.cell(at[2], j);
          if (row >= 0 && row < x[1] && column >= 0 && column < x[2])
            inside.push_back({i * window[1] + j, (at[0] * x[1] + row) * x[2] + column});
        }
      }
    });
  }

  List y;  // its sizes
  std::vector<std::vector<Tap>> taps;
};

/// Calls `visit(offset in x, offset in w, offset in y)` for each product x w that the convolution adds to y.
template <class Visit>
void forEachProduct(const Call& call, const List& x, const List& w, const Visit& visit) {
  const std::int64_t channels = x[3];
  const std::int64_t inputs = w[2];
  const std::int64_t outputs = w[3];
  const std::int64_t outputsOfGroup = outputs / call.integer("groups");
  const Windows windows(call, x, w, outputs);
  for (std::int64_t pixel = 0; pixel < std::ssize(windows.taps); ++pixel) {
    for (const Tap& tap : windows.taps[pixel]) {
      for (std::int64_t out = 0; out < outputs; ++out) {
        const std::int64_t group = out / outputsOfGroup;
        for (std::int64_t in = 0; in < inputs; ++in) {
          visit(tap.pixel * channels + group * inputs + in, (tap.cell * inputs + in) * outputs + out,
                pixel * outputs + out);
        }
      }
    }
  }
}

/// Adds up products of the first two arguments. There are millions, so they go by pointers to real numbers.
class Products {
 public:
  Products(const Call& call, const List& sizes)
      : sums_(sizes), first_(call.inputs[0].elements.data()), second_(call.inputs[1].elements.data()) {}

  void add(std::int64_t sum, std::int64_t first, std::int64_t second) {
    const Real term = first_[first].value.real() * second_[second].value.real();
    Element& total = sums_.elements[sum];
    total.value += term;
    total.scale += term < 0 ? -term : term;
  }

  Tensors sums() const { return {sums_}; }

 private:
  Tensor sums_;
  const Element* first_;
  const Element* second_;
};

Tensors convolution(const Call& call) {
  const List& x = call.inputs[0].sizes;
  const List& w = call.inputs[1].sizes;
  Products y(call, Windows(call, x, w, w[3]).y);
  forEachProduct(call, x, w, [&](auto inX, auto inW, auto inY) { y.add(inY, inX, inW); });
  return y.sums();
}

Tensors filterGradient(const Call& call) {
  const List& sizes = call.inputs[2].sizes;
  Products w(call, sizes);
  forEachProduct(call, call.inputs[0].sizes, sizes,
                 [&](auto inX, auto inW, auto inY) { w.add(inW, inX, inY); });
  return w.sums();
}

Tensors imagesFrom(const Call& call, const List& sizes) {
  Products x(call, sizes);
  forEachProduct(call, sizes, call.inputs[1].sizes,
                 [&](auto inX, auto inW, auto inY) { x.add(inX, inY, inW); });
  return x.sums();
}

Tensors inputGradient(const Call& call) { return imagesFrom(call, call.inputs[2].sizes); }

Tensors transposedConvolution(const Call& call) {
  const List& y = call.inputs[0].sizes;
  const List& w = call.inputs[1].sizes;
  const auto lengthAlong = [&](std::size_t axis) {
    const std::int64_t stride = call.list("strides")[axis];
    if (!call.attributes.contains("pads")) return y[axis + 1] * stride;
    const List pads = call.list("pads");
    const std::int64_t reach = (y[axis + 1] - 1) * stride + (w[axis] - 1) * call.list("dilations")[axis] + 1;
    return reach - pads[2 * axis] - pads[2 * axis + 1] + call.list("outputPadding")[axis];
  };
  return imagesFrom(call, {y[0], lengthAlong(0), lengthAlong(1), w[2] * call.integer("groups")});
}

/// The offset of the first NaN in a window, or else of its first maximum.
std::int64_t maximumOf(const Tensor& x, const std::vector<Tap>& taps, std::int64_t channel) {
  std::int64_t best = taps.at(0).pixel * x.sizes[3] + channel;
  for (const Tap& tap : taps) {
    const std::int64_t offset = tap.pixel * x.sizes[3] + channel;
    if (std::isnan(x[offset].real())) return offset;
    if (x[offset].real() > x[best].real()) best = offset;
  }
  return best;
}

/// Its arguments are the values to move, and the images x that decide where the maxima lie.
template <bool Adjoint>
Tensors maxPool(const Call& call) {
  const Tensor& values = call.inputs[0];
  const Tensor& x = call.inputs[1];
  const std::int64_t channels = x.sizes[3];
  const Windows windows(call, x.sizes, call.list("window"), channels);
  Tensor result(Adjoint ? x.sizes : windows.y);
  for (std::int64_t inY = 0, count = countOf(windows.y); inY < count; ++inY) {
    const std::int64_t inX = maximumOf(x, windows.taps[inY / channels], inY % channels);
    if constexpr (Adjoint) {
      result[inX].add(values[inY].value);
    } else {
      result[inY] = values[inX];
    }
  }
  return {result};
}

template <bool Adjoint>
Tensors averagePool(const Call& call) {
  const List& x = call.inputs[1].sizes;
  const std::int64_t channels = x[3];
  const Windows windows(call, x, call.list("window"), channels);
  const std::int64_t cells = countOf(call.list("window"));
  const bool countsPadding = call.flag("countPadding");
  Tensor result(Adjoint ? x : windows.y);
  for (std::int64_t inY = 0, count = countOf(windows.y); inY < count; ++inY) {
    const std::vector<Tap>& taps = windows.taps[inY / channels];
    const Real divisor = countsPadding ? cells : std::ssize(taps);
    for (const Tap& tap : taps) {
      const std::int64_t inX = tap.pixel * channels + inY % channels;
      result[Adjoint ? inX : inY].add(call.inputs[0][Adjoint ? inY : inX].real() / divisor);
    }
  }
  return {result};
}

}  // namespace

References windowReferences() {
  return {
      {"avg_pool", {averagePool<false>}},
      {"avg_pool_gradient", {averagePool<true>}},
      {"conv2d", {convolution}},
      {"conv2d_filter_gradient", {filterGradient}},
      {"conv2d_input_gradient", {inputGradient}},
      {"conv2d_transpose", {transposedConvolution}},
      {"max_pool", {maxPool<false>}},
      {"max_pool_gradient", {maxPool<true>}},
  };
}

}  // namespace dodiff::test::plain
