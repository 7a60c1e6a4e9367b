// Each kernel copies its first input into a frame of zeros, in which every tap of every window lies at a
// pixel's offset plus a tap's. That makes it an IndexedProduct.

#include <cstring>
#include <memory>

#include "cpu/array_kernels.hpp"
#include "cpu/long_windows.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/product/indexed_product.hpp"

namespace dodiff::detail {
namespace {

using Table = IndexedProductSpec::Table;

/// `count` offsets, `step` apart.
Table series(std::int64_t count, std::int64_t step) {
  Table offsets;
  offsets.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) offsets.push_back(i * step);
  return offsets;
}

/// Each of `outer` times `scale`, plus each of `inner`.
Table grid(const Table& outer, std::int64_t scale, const Table& inner) {
  Table offsets;
  offsets.reserve(outer.size() * inner.size());
  for (const std::int64_t first : outer) {
    for (const std::int64_t second : inner) offsets.push_back(first * scale + second);
  }
  return offsets;
}

/// One axis of an image in its frame.
struct Margins {
  std::int64_t total() const { return before + length + after; }
  std::int64_t before, length, after;
};

Margins aroundInput(const Windows& windows) {
  const std::int64_t end = windows.place(windows.count - 1, windows.size - 1) + 1;
  return {windows.before, windows.length, std::max<std::int64_t>(0, end - windows.length)};
}

/// Room for the windows that would hold some cell of the input, had they been taken.
Margins aroundOutput(const Windows& windows) {
  const std::int64_t end = (windows.length - 1 + windows.before) / windows.stride + 1;
  return {std::max<std::int64_t>(0, windows.extent() - 1 - windows.before) / windows.stride, windows.count,
          std::max<std::int64_t>(0, end - windows.count)};
}

struct Frame {
  std::int64_t imageSize() const { return Shape{rows.total(), columns.total(), channels}.elementCount(); }

  /// The offsets of some channels of some cells.
  Table at(const Table& someRows, const Table& someColumns, const Table& someChannels = {0}) const {
    return grid(grid(someRows, columns.total(), someColumns), channels, someChannels);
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

Frame inputFrame(const ConvolutionStep& conv) {
  return {aroundInput(conv.rows), aroundInput(conv.columns), conv.groups * conv.inputs};
}

/// Where each group has one channel in and one out, the registers hold neighbouring groups.
IndexedProduct prepare(const ConvolutionStep& conv, IndexedProductSpec spec) {
  if (conv.groups > 1 && conv.inputs == 1 && conv.outputs == 1) {
    spec.columns = conv.groups;
    spec.bStride = 1;
    spec.groups = {};
    spec.byColumn = true;
  }
  return IndexedProduct(std::move(spec));
}

Kernel framedKernel(const ConvolutionStep& conv, const Frame& frame, std::vector<IndexedProduct> list) {
  const bool copies = conv.groups > 1 || frame.rows.total() != frame.rows.length ||
                      frame.columns.total() != frame.columns.length;
  const std::size_t imageBytes = byteCount({conv.images, frame.imageSize()}, conv.type);
  const std::size_t frameBytes = copies ? alignedSize(imageBytes) + bufferAlignment : 0;
  const Tasks tasks(copies ? conv.images * frame.rows.total() : 0,
                    grainFor(frame.columns.total() * frame.channels));
  const auto products = std::make_shared<const std::vector<IndexedProduct>>(std::move(list));
  const auto run = [=, elementSize = static_cast<std::int64_t>(sizeOf(conv.type))](const Buffers& buffers) {
    auto* scratch = static_cast<std::byte*>(buffers.scratch);
    tasks.run([&](std::int64_t begin, std::int64_t end) {
      frame.fill(buffers.input<std::byte>(0), begin, end, elementSize, scratch);
    });
    if (copies) std::memset(scratch + imageBytes, 0, bufferAlignment);
    for (const IndexedProduct& multiply : *products)
      multiply(buffers.outputs[0], copies ? scratch : buffers.inputs[0], buffers.inputs[1],
               scratch + frameBytes);
  };
  return {.run = run,
          .scratchBytes = frameBytes + (products->empty() ? 0 : products->front().scratchBytes())};
}

Table windowsIn(const Frame& frame, const ConvolutionStep& conv) {
  return frame.at(series(conv.rows.count, conv.rows.stride), series(conv.columns.count, conv.columns.stride));
}

Table tapsIn(const Frame& frame, const ConvolutionStep& conv) {
  return frame.at(series(conv.rows.size, conv.rows.dilation),
                  series(conv.columns.size, conv.columns.dilation), series(conv.inputs, 1));
}

/// The cells of the input that the same taps reach, along one axis. Tap t reaches `cells[i]` from the window
/// that is at `lastWindows[i] + back[t]` in the output's frame.
struct Phase {
  Table cells, lastWindows, taps, back;
};

std::vector<Phase> phasesOf(const Windows& windows) {
  const std::int64_t margin = aroundOutput(windows).before;
  std::vector<Phase> phases(std::min(windows.stride, windows.length));
  for (std::int64_t first = 0; first < std::ssize(phases); ++first) {
    Phase& phase = phases[first];
    for (std::int64_t cell = first; cell < windows.length; cell += windows.stride) {
      phase.cells.push_back(cell);
      phase.lastWindows.push_back(margin + (cell + windows.before) / windows.stride);
    }
    for (std::int64_t tap = 0; tap < windows.size; ++tap) {
      const std::int64_t distance = (first + windows.before) % windows.stride - tap * windows.dilation;
      if (distance % windows.stride != 0) continue;
      phase.taps.push_back(tap);
      phase.back.push_back(distance / windows.stride);
    }
  }
  return phases;
}

Kernel convolutionKernel(const ConvolutionStep& conv) {
  const Frame x = inputFrame(conv);
  const std::int64_t width = conv.groups * conv.outputs;
  const std::int64_t pixels = conv.rows.count * conv.columns.count;
  return framedKernel(
      conv, x,
      {prepare(conv, {.type = conv.type,
                      .aRows = windowsIn(x, conv),
                      .cRows = series(pixels, width),
                      .aSteps = tapsIn(x, conv),
                      .bSteps = series(conv.rows.size * conv.columns.size * conv.inputs, width),
                      .columns = conv.outputs,
                      .bStride = 1,
                      .groups = {conv.groups, {conv.inputs, conv.outputs, conv.outputs}},
                      .images = {conv.images, {x.imageSize(), 0, pixels * width}}})});
}

Kernel filterGradientKernel(const ConvolutionStep& conv) {
  const Frame x = inputFrame(conv);
  const std::int64_t width = conv.groups * conv.outputs;
  const std::int64_t pixels = conv.rows.count * conv.columns.count;
  return framedKernel(
      conv, x,
      {prepare(conv, {.type = conv.type,
                      .aRows = tapsIn(x, conv),
                      .cRows = series(conv.rows.size * conv.columns.size * conv.inputs, width),
                      .aSteps = windowsIn(x, conv),
                      .bSteps = series(pixels, width),
                      .columns = conv.outputs,
                      .bStride = 1,
                      .groups = {conv.groups, {conv.inputs, conv.outputs, conv.outputs}},
                      .images = {conv.images, {x.imageSize(), pixels * width, 0}},
                      .sumsImages = true})});
}

/// A product for each phase, so that a stride wastes no multiplications.
Kernel inputGradientKernel(const ConvolutionStep& conv) {
  const Frame y{aroundOutput(conv.rows), aroundOutput(conv.columns), conv.groups * conv.outputs};
  const Frame x{{0, conv.rows.length, 0}, {0, conv.columns.length, 0}, conv.groups * conv.inputs};
  const Frame w{{0, conv.rows.size, 0}, {0, conv.columns.size, 0}, conv.inputs * y.channels};
  const Table outputs = series(conv.outputs, 1);
  const std::vector<Phase> columnPhases = phasesOf(conv.columns);
  std::vector<IndexedProduct> products;
  for (const Phase& rows : phasesOf(conv.rows)) {
    for (const Phase& columns : columnPhases) {
      products.push_back(prepare(conv, {.type = conv.type,
                                        .aRows = y.at(rows.lastWindows, columns.lastWindows),
                                        .cRows = x.at(rows.cells, columns.cells),
                                        .aSteps = y.at(rows.back, columns.back, outputs),
                                        .bSteps = w.at(rows.taps, columns.taps, outputs),
                                        .columns = conv.inputs,
                                        .bStride = y.channels,
                                        .groups = {conv.groups, {conv.outputs, conv.outputs, conv.inputs}},
                                        .images = {conv.images, {y.imageSize(), 0, x.imageSize()}}}));
    }
  }
  return framedKernel(conv, y, std::move(products));
}

}  // namespace

Kernel hostCallOf(const ConvolutionStep& convolution) {
  const auto& [kind, type, images, rows, columns, groups, inputs, outputs] = convolution;
  if (kind == ConvolutionStep::Kind::FilterGradient) return filterGradientKernel(convolution);
  const bool isForward = kind == ConvolutionStep::Kind::Forward;
  const auto kernel = isForward ? convolutionKernel : inputGradientKernel;
  const std::int64_t taps = rows.size * columns.size;
  constexpr std::int64_t mostTerms = 1 << 16;
  if (type != DataType::Float32 || taps * (isForward ? inputs : outputs) <= mostTerms)
    return kernel(convolution);

  ConvolutionStep wide = convolution;
  wide.type = DataType::Float64;
  const std::int64_t x = images * rows.length * columns.length * groups * inputs;
  const std::int64_t y = images * rows.count * columns.count * groups * outputs;
  return widened(kernel(wide), {isForward ? x : y, taps * groups * inputs * outputs, isForward ? y : x});
}

}  // namespace dodiff::detail
