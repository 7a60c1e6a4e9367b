#include <algorithm>
#include <cstring>

#include "linalg/array_access.hpp"
#include "regions/scan_op.hpp"

namespace dodiff::detail {

/// Computes only the outputs that are used, and the carries that those need. Each carry has two
/// buffers in scratch memory, after the body's frame: a step reads one and writes the other.
class ScanKernel {
 public:
  ScanKernel(const ScanOp& op, const KernelRequest& request)
      : length_(op.lengthOf(request.inputs)),
        reverse_(op.reverse_),
        hasTrips_(op.hasTrips()),
        firstCapture_(op.firstCapture_),
        parameterCount_(op.parameters().size()),
        body_(compile(op, request)),
        scratchBytes_(body_.frameBytes()) {
    for (Carry& carry : carries_)
      carry.offset = std::exchange(scratchBytes_, scratchBytes_ + 2 * alignedSize(carry.bytes));
  }

  std::size_t scratchBytes() const { return scratchBytes_; }
  bool canFail() const { return body_.canFail(); }

  void operator()(const Buffers& buffers) const {
    auto* frame = static_cast<std::byte*>(buffers.scratch);
    const std::int64_t trips =
        hasTrips_ ? std::clamp<std::int64_t>(*buffers.input<std::int64_t>(static_cast<int>(parameterCount_)),
                                             0, length_)
                  : length_;
    body_.open(frame);
    for (std::size_t i = firstCapture_; i < parameterCount_; ++i) body_.bind(frame, i, buffers.inputs[i]);

    // What a carry is before a trip.
    const auto taken = [&](const Carry& carry, std::int64_t trip) -> const void* {
      return trip == 0 ? buffers.inputs[carry.index] : carry.after(trip - 1, frame);
    };
    for (std::int64_t trip = 0; trip < trips; ++trip) {
      const std::int64_t step = reverse_ ? trips - 1 - trip : trip;
      for (const Carry& carry : carries_) body_.bind(frame, carry.index, taken(carry, trip));
      for (const auto& [index, bytes] : sequences_) {
        body_.bind(frame, index, static_cast<const std::byte*>(buffers.inputs[index]) + step * bytes);
      }
      const auto forEachResult = [&](auto give) {
        std::size_t result = 0;
        for (const Carry& carry : carries_) (body_.*give)(frame, result++, carry.after(trip, frame));
        for (const auto& [index, bytes] : stacks_)
          (body_.*give)(frame, result++, static_cast<std::byte*>(buffers.outputs[index]) + step * bytes);
      };
      forEachResult(&Subroutine::redirect);
      body_.run(frame);
      forEachResult(&Subroutine::copyResult);
    }

    for (const Carry& carry : carries_) {
      if (carry.used) copyBytes(taken(carry, trips), carry.bytes, buffers.outputs[carry.index]);
    }
    for (const auto& [index, bytes] : stacks_) {
      std::memset(static_cast<std::byte*>(buffers.outputs[index]) + trips * bytes, 0,
                  (length_ - trips) * bytes);
    }
  }

 private:
  struct Carry {
    std::byte* after(std::int64_t trip, std::byte* frame) const {
      return frame + offset + trip % 2 * alignedSize(bytes);
    }

    std::size_t index, bytes;
    bool used;
    std::size_t offset = 0;
  };

  /// An argument or an output with a row for each step.
  struct Rows {
    std::size_t index, bytes;
  };

  static std::size_t rowBytes(const TensorType& type) {
    return byteCount(subShape(type.shape, 1, type.shape.rank()), type.dataType);
  }

  /// Fills the three lists, whose order the body's results follow.
  Subroutine compile(const ScanOp& op, const KernelRequest& request) {
    VariableList stacked;
    for (std::size_t i = op.carries_; i < op.results_.size(); ++i) {
      if (request.unusedOutputs.has(i)) continue;
      stacks_.push_back({i, rowBytes(request.outputs[i])});
      stacked.push_back(op.results_[i]);
    }

    VariableList next;
    VariableSet read;
    ArgSet live;
    for (bool grew = true; grew;) {
      grew = false;
      read = parametersRead(op.regionOf(joined(next, stacked)));
      for (std::size_t i = 0; i < op.carries_; ++i) {
        const bool used = !request.unusedOutputs.has(i);
        if (live.has(i) || (!used && !read.contains(op.parameters()[i]))) continue;
        live.add(i);
        carries_.push_back({i, byteCount(request.inputs[i].shape, request.inputs[i].dataType), used});
        next.push_back(op.results_[i]);
        grew = true;
      }
    }
    for (std::size_t i = op.carries_; i < op.firstCapture_; ++i) {
      if (read.contains(op.parameters()[i])) sequences_.push_back({i, rowBytes(request.inputs[i])});
    }

    std::vector<const NDArray*> constants(request.constants.begin(), request.constants.end());
    std::fill_n(constants.begin(), op.firstCapture_, nullptr);  // these change from step to step
    return {op.parameters(), op.parameterTypes(request.inputs), constants, joined(next, stacked),
            request.passes};
  }

  std::int64_t length_;
  bool reverse_;
  bool hasTrips_;
  std::size_t firstCapture_;
  std::size_t parameterCount_;
  std::vector<Carry> carries_;
  std::vector<Rows> sequences_;
  std::vector<Rows> stacks_;
  Subroutine body_;
  std::size_t scratchBytes_;
};

Kernel ScanOp::prepareKernel(const KernelRequest& request) const {
  const ScanKernel kernel(*this, request);
  return {.run = kernel,
          .scratchBytes = kernel.scratchBytes(),
          .canFail = kernel.canFail(),
          .skipsUnusedOutputs = true};
}

}  // namespace dodiff::detail
