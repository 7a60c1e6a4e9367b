// A convolution and its gradients are IndexedProducts over their first input. That is either copied into a
// frame of zeros, or read as it is, with the taps that lie in the frame left out.

#include "cpu/array_kernels.hpp"
#include "cpu/convolver.hpp"
#include "cpu/image_frame.hpp"
#include "cpu/long_windows.hpp"

namespace dodiff::detail {
namespace {

/// Along one axis of a frame: the cells where the windows start, and how far each tap is from there.
struct Reach {
  OffsetTable starts, taps;
};

Reach reachOf(const Windows& axis) {
  return {series(axis.count, axis.stride), series(axis.size, axis.dilation)};
}

/// The cells of the input that the same taps reach, along one axis. Tap t reaches `cells[i]` from the window
/// that is at `lastWindows[i] + back[t]` in the output's frame.
struct Phase {
  OffsetTable cells, lastWindows, taps, back;
};

std::vector<Phase> phasesOf(const Windows& windows) {
  const std::int64_t margin = Margins::aroundOutput(windows).before;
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

bool isDepthwise(const ConvolutionStep& conv) {
  return conv.groups > 1 && conv.inputs == 1 && conv.outputs == 1;
}

/// The products of one step.
class ProductsOf {
 public:
  explicit ProductsOf(const ConvolutionStep& conv) : conv_(conv) {
    const bool takesY = conv.kind == ConvolutionStep::Kind::InputGradient;
    const auto around = takesY ? Margins::aroundOutput : Margins::aroundInput;
    channels_ = takesY ? conv.outputs : conv.inputs;
    frame = {around(conv.rows), around(conv.columns), conv.groups * channels_};
    // A depthwise product reads whole registers.
    const bool overreads = isDepthwise(conv) && frame.channels * sizeOf(conv.type) % bufferAlignment != 0;
    // A pixel at the edge adds up each tap by itself, which is slow unless the tap has many channels.
    const bool hasFewEdges = std::min(frame.rows.length, frame.columns.length) >= 24;
    constexpr std::int64_t manyChannels = 32;
    skips_ = frame.hasMargins() && !overreads && conv.kind != ConvolutionStep::Kind::FilterGradient &&
             conv.rows.size * conv.columns.size <= 64 &&
             (channels_ >= manyChannels || (isDepthwise(conv) && hasFewEdges));
    copies = overreads || (frame.hasMargins() && !skips_);
    takesY                                        ? addInputGradient()
    : conv.kind == ConvolutionStep::Kind::Forward ? addForward()
                                                  : addFilterGradient();
  }

  ImageFrame frame{};
  bool copies;  // into the frame
  std::vector<IndexedProduct> products;

 private:
  /// Says where the product reads its first input.
  void readWindows(IndexedProductSpec& spec, const Reach& rows, const Reach& columns) const {
    const ImageFrame stored =
        skips_ ? ImageFrame::bare(frame.rows.length, frame.columns.length, frame.channels) : frame;
    spec.aRows = stored.at(rows.starts, columns.starts,
                           {skips_ ? -stored.at({frame.rows.before}, {frame.columns.before})[0] : 0});
    spec.aSteps = stored.at(rows.taps, columns.taps, series(channels_, 1));
    spec.images.strides[0] = stored.imageSize();
    if (!skips_ || spec.aSteps.empty()) return;
    spec.tapSteps = channels_;
    for (const std::int64_t row : rows.starts) {
      for (const std::int64_t column : columns.starts) {
        std::uint64_t& bits = spec.rowTaps.emplace_back();
        std::uint64_t bit = 1;
        for (const std::int64_t down : rows.taps) {
          for (const std::int64_t across : columns.taps) {
            bits |= frame.rows.holds(row + down) && frame.columns.holds(column + across) ? bit : 0;
            bit <<= 1U;
          }
        }
      }
    }
  }

  /// Where each group has one channel in and one out, the registers hold neighbouring groups.
  void add(IndexedProductSpec spec) {
    if (isDepthwise(conv_)) {
      spec.columns = conv_.groups;
      spec.bStride = 1;
      spec.groups = {};
      spec.byColumn = true;
    }
    products.emplace_back(std::move(spec));
  }

  IndexedProductSpec forward() const {
    const std::int64_t width = conv_.groups * conv_.outputs;
    const std::int64_t pixels = conv_.rows.count * conv_.columns.count;
    IndexedProductSpec spec{.type = conv_.type,
                            .cRows = series(pixels, width),
                            .bSteps = series(conv_.depth(), width),
                            .columns = conv_.outputs,
                            .bStride = 1,
                            .groups = {conv_.groups, {conv_.inputs, conv_.outputs, conv_.outputs}},
                            .images = {conv_.images, {0, 0, pixels * width}},
                            .packedB = conv_.packedFilter};
    readWindows(spec, reachOf(conv_.rows), reachOf(conv_.columns));
    return spec;
  }

  void addForward() { add(forward()); }

  /// The taps and the pixels change places.
  void addFilterGradient() {
    IndexedProductSpec spec = forward();
    std::swap(spec.aRows, spec.aSteps);
    std::swap(spec.cRows, spec.bSteps);
    std::swap(spec.images.strides[1], spec.images.strides[2]);
    spec.sumsImages = true;
    add(std::move(spec));
  }

  /// A product for each phase, so that a stride wastes no multiplications.
  void addInputGradient() {
    const auto x = ImageFrame::bare(conv_.rows.length, conv_.columns.length, conv_.groups * conv_.inputs);
    const auto w = ImageFrame::bare(conv_.rows.size, conv_.columns.size, conv_.inputs * frame.channels);
    const std::vector<Phase> columnPhases = phasesOf(conv_.columns);
    for (const Phase& rows : phasesOf(conv_.rows)) {
      for (const Phase& columns : columnPhases) {
        IndexedProductSpec spec{.type = conv_.type,
                                .cRows = x.at(rows.cells, columns.cells),
                                .bSteps = w.at(rows.taps, columns.taps, series(conv_.outputs, 1)),
                                .columns = conv_.inputs,
                                .bStride = frame.channels,
                                .groups = {conv_.groups, {conv_.outputs, conv_.outputs, conv_.inputs}},
                                .images = {conv_.images, {0, 0, x.imageSize()}}};
        readWindows(spec, {rows.lastWindows, rows.back}, {columns.lastWindows, columns.back});
        add(std::move(spec));
      }
    }
  }

  const ConvolutionStep& conv_;
  std::int64_t channels_;  // of one group of the first input
  bool skips_;
};

}  // namespace

struct Convolver::Parts {
  ImageFrame frame;
  std::vector<IndexedProduct> products;
  std::int64_t elementSize;
  std::size_t imageBytes = 0, frameBytes = 0;  // 0 if the input is not copied
  Tasks lines = {};
};

Convolver::Convolver(const ConvolutionStep& step) {
  ProductsOf made(step);
  Parts parts{made.frame, std::move(made.products), static_cast<std::int64_t>(sizeOf(step.type))};
  if (made.copies) {
    parts.imageBytes = byteCount({step.images, made.frame.imageSize()}, step.type);
    parts.frameBytes = alignedSize(parts.imageBytes) + bufferAlignment;
    parts.lines = Tasks(step.images * made.frame.rows.total(),
                        grainFor(made.frame.columns.total() * made.frame.channels));
  }
  parts_ = std::make_shared<const Parts>(std::move(parts));
}

std::size_t Convolver::scratchBytes() const {
  std::size_t most = 0;
  for (const IndexedProduct& each : parts_->products) most = std::max(most, each.scratchBytes());
  return parts_->frameBytes + most;
}

const void* Convolver::framed(const void* images, void* scratch) const {
  if (parts_->frameBytes == 0) return images;
  auto* frame = static_cast<std::byte*>(scratch);
  parts_->lines.run([&](std::int64_t begin, std::int64_t end) {
    parts_->frame.fill(static_cast<const std::byte*>(images), begin, end, parts_->elementSize, frame);
  });
  std::memset(frame + parts_->imageBytes, 0, bufferAlignment);
  return frame;
}

void Convolver::operator()(void* out, Factors inputs, void* scratch) const {
  inputs.a = framed(inputs.a, scratch);
  for (const IndexedProduct& multiply : parts_->products)
    multiply(out, inputs.a, inputs.b, static_cast<std::byte*>(scratch) + parts_->frameBytes);
}

Strips Convolver::strips() const {
  return parts_->products.empty() ? Strips() : parts_->products.front().strips();
}

Factors Convolver::prepare(Factors inputs, void* scratch) const {
  return parts_->products.front().prepare({framed(inputs.a, scratch), inputs.b},
                                          static_cast<std::byte*>(scratch) + parts_->frameBytes);
}

void Convolver::multiplyStrip(std::int64_t strip, void* out, const Factors& prepared) const {
  parts_->products.front().multiplyStrip(strip, out, prepared);
}

Kernel hostCallOf(const ConvolutionStep& convolution) {
  if (!convolution.needsDoubles()) {
    const Convolver convolve(convolution);
    const auto run = [convolve](const Buffers& buffers) {
      convolve(buffers.outputs[0], {buffers.inputs[0], buffers.inputs[1]}, buffers.scratch);
    };
    return {.run = run, .scratchBytes = convolve.scratchBytes()};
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
