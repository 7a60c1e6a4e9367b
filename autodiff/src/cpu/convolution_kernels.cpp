// Each kernel reads its first input in a frame of zeros, in which every tap of every window lies at a
// pixel's offset plus a tap's. That makes it an IndexedProduct.

#include <cstring>
#include <memory>

#include "cpu/array_kernels.hpp"
#include "cpu/long_windows.hpp"
#include "linalg/array/array_access.hpp"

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

struct Frame {
  std::int64_t imageSize() const { return Shape{rows.total(), columns.total(), channels}.elementCount(); }

  /// The offsets of some channels of some cells.
  Table at(const Table& someRows, const Table& someColumns, const Table& someChannels = {0}) const {
    return grid(grid(someRows, columns.total(), someColumns), channels, someChannels);
  }

  /// The elements from `begin` up to `end`, counted through all the framed images.
  void fill(const std::byte* from, std::int64_t begin, std::int64_t end, std::int64_t size,
            std::byte* to) const {
    const std::int64_t lineSize = columns.total() * channels;
    const std::int64_t margin = columns.before * channels;
    const std::int64_t inside = columns.length * channels;
    for (std::int64_t line = begin / lineSize, image = line / rows.total(),
                      row = line % rows.total() - rows.before;
         line * lineSize < end; ++line) {
      const auto placeOf = [&](std::int64_t element) {
        return std::clamp(line * lineSize + element, begin, end) - begin;
      };
      const std::int64_t first = placeOf(margin);
      const std::int64_t last = row >= 0 && row < rows.length ? placeOf(margin + inside) : first;
      std::memset(to + placeOf(0) * size, 0, (first - placeOf(0)) * size);
      if (last > first) {
        const std::int64_t skipped = first + begin - line * lineSize - margin;
        std::memcpy(to + first * size, from + ((image * rows.length + row) * inside + skipped) * size,
                    (last - first) * size);
      }
      std::memset(to + last * size, 0, (placeOf(lineSize) - last) * size);
      if (++row == rows.length + rows.after) std::tie(image, row) = std::pair(image + 1, -rows.before);
    }
  }

  Margins rows, columns;
  std::int64_t channels;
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

Frame inputFrame(const ConvolutionStep& conv) {
  return {aroundInput(conv.rows), aroundInput(conv.columns), conv.groups * conv.inputs};
}

/// Where each group has one channel in and one out, the registers hold neighbouring groups.
IndexedProduct prepare(const ConvolutionStep& conv, const Frame& frame, IndexedProductSpec spec) {
  if (conv.groups > 1 && conv.inputs == 1 && conv.outputs == 1) {
    spec.columns = conv.groups;
    spec.bStride = 1;
    spec.groups = {};
    spec.byColumn = true;
  }
  const auto size = static_cast<std::int64_t>(sizeOf(conv.type));
  const bool overreads = spec.byColumn && frame.channels * size % bufferAlignment != 0;
  if (overreads || frame.rows.total() != frame.rows.length || frame.columns.total() != frame.columns.length) {
    spec.makeA = [frame, size](const void* images, std::int64_t begin, std::int64_t end, void* to) {
      frame.fill(static_cast<const std::byte*>(images), begin, end, size, static_cast<std::byte*>(to));
    };
  }
  return IndexedProduct(std::move(spec));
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

IndexedProduct filterGradientOf(const ConvolutionStep& conv) {
  const Frame x = inputFrame(conv);
  const std::int64_t width = conv.groups * conv.outputs;
  const std::int64_t pixels = conv.rows.count * conv.columns.count;
  return prepare(conv, x,
                 {.type = conv.type,
                  .aRows = tapsIn(x, conv),
                  .cRows = series(conv.depth(), width),
                  .aSteps = windowsIn(x, conv),
                  .bSteps = series(pixels, width),
                  .columns = conv.outputs,
                  .bStride = 1,
                  .groups = {conv.groups, {conv.inputs, conv.outputs, conv.outputs}},
                  .images = {conv.images, {x.imageSize(), pixels * width, 0}},
                  .sumsImages = true});
}

/// A product for each phase, so that a stride wastes no multiplications.
std::vector<IndexedProduct> inputGradientOf(const ConvolutionStep& conv) {
  const Frame y{aroundOutput(conv.rows), aroundOutput(conv.columns), conv.groups * conv.outputs};
  const Frame x{{0, conv.rows.length, 0}, {0, conv.columns.length, 0}, conv.groups * conv.inputs};
  const Frame w{{0, conv.rows.size, 0}, {0, conv.columns.size, 0}, conv.inputs * y.channels};
  const Table outputs = series(conv.outputs, 1);
  const std::vector<Phase> columnPhases = phasesOf(conv.columns);
  std::vector<IndexedProduct> products;
  for (const Phase& rows : phasesOf(conv.rows)) {
    for (const Phase& columns : columnPhases) {
      products.push_back(prepare(conv, y,
                                 {.type = conv.type,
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
  return products;
}

}  // namespace

IndexedProduct forwardProductOf(const ConvolutionStep& conv) {
  const Frame x = inputFrame(conv);
  const std::int64_t width = conv.groups * conv.outputs;
  const std::int64_t pixels = conv.rows.count * conv.columns.count;
  return prepare(conv, x,
                 {.type = conv.type,
                  .aRows = windowsIn(x, conv),
                  .cRows = series(pixels, width),
                  .aSteps = tapsIn(x, conv),
                  .bSteps = series(conv.depth(), width),
                  .columns = conv.outputs,
                  .bStride = 1,
                  .groups = {conv.groups, {conv.inputs, conv.outputs, conv.outputs}},
                  .images = {conv.images, {x.imageSize(), 0, pixels * width}},
                  .packedB = conv.packedFilter});
}

Kernel hostCallOf(const ConvolutionStep& convolution) {
  if (!convolution.needsDoubles()) {
    using enum ConvolutionStep::Kind;
    const auto products = std::make_shared<const std::vector<IndexedProduct>>(
        convolution.kind == InputGradient ? inputGradientOf(convolution)
        : convolution.kind == Forward     ? std::vector{forwardProductOf(convolution)}
                                          : std::vector{filterGradientOf(convolution)});
    Kernel kernel{[products](const Buffers& buffers) {
      for (const IndexedProduct& multiply : *products)
        multiply(buffers.outputs[0], buffers.inputs[0], buffers.inputs[1], buffers.scratch);
    }};
    for (const IndexedProduct& each : *products)
      kernel.scratchBytes = std::max(kernel.scratchBytes, each.scratchBytes());
    return kernel;
  }
  ConvolutionStep wide = convolution;
  wide.type = DataType::Float64;
  const std::int64_t x = wide.images * wide.rows.length * wide.columns.length * wide.groups * wide.inputs;
  const std::int64_t y = wide.images * wide.rows.count * wide.columns.count * wide.groups * wide.outputs;
  const bool isForward = wide.kind == ConvolutionStep::Kind::Forward;
  return widened(hostCallOf(wide),
                 {isForward ? x : y, wide.depth() * wide.groups * wide.outputs, isForward ? y : x});
}

}  // namespace dodiff::detail
