#include <algorithm>
#include <cstring>

#include "linalg/array/array_access.hpp"
#include "regions/scan_op.hpp"
#include "regions/subroutine.hpp"

namespace dodiff::detail {

/// Computes only the outputs that are used, and the carries that those need. Each carry has two
/// buffers in scratch memory, after the body's frame: a step reads one and writes the other. One whose
/// history is needed lives in the rows of that instead.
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

    body_.runPrologue(frame);

    const auto rowOf = [&](const Rows& rows, std::int64_t trip) {
      return (reverse_ ? trips - 1 - trip : trip) * rows.bytes;
    };
    const auto outputRow = [&](const Rows& rows, std::int64_t trip) {
      return static_cast<std::byte*>(buffers.outputs[rows.index]) + rowOf(rows, trip);
    };
    const auto before = [&](const Carry& carry, std::int64_t trip) {
      return carry.history && trip < trips ? outputRow(*carry.history, trip)
                                           : frame + carry.offset + trip % 2 * alignedSize(carry.bytes);
    };
    for (const Carry& carry : carries_) copyBytes(buffers.inputs[carry.index], carry.bytes, before(carry, 0));
    for (std::int64_t trip = 0; trip < trips; ++trip) {
      for (const Carry& carry : carries_) body_.bind(frame, carry.index, before(carry, trip));
      for (const Rows& rows : sequences_)
        body_.bind(frame, rows.index,
                   static_cast<const std::byte*>(buffers.inputs[rows.index]) + rowOf(rows, trip));
      const auto forEachResult = [&](auto give) {
        std::size_t result = 0;
        for (const Carry& carry : carries_) (body_.*give)(frame, result++, before(carry, trip + 1));
        for (const Rows& rows : stacks_) (body_.*give)(frame, result++, outputRow(rows, trip));
      };
      forEachResult(&Subroutine::redirect);
      body_.run(frame);
      forEachResult(&Subroutine::copyResult);
    }

    for (const Carry& carry : carries_) {
      if (carry.used) copyBytes(before(carry, trips), carry.bytes, buffers.outputs[carry.index]);
      if (carry.history) clearAfter(trips, *carry.history, buffers);
    }
    for (const Rows& rows : stacks_) clearAfter(trips, rows, buffers);
  }

 private:
  /// An argument or an output with a row for each step.
  struct Rows {
    std::size_t index, bytes;
  };

  struct Carry {
    std::size_t index, bytes;
    bool used;
    std::optional<Rows> history;
    std::size_t offset = 0;
  };

  void clearAfter(std::int64_t trips, const Rows& rows, const Buffers& buffers) const {
    std::memset(static_cast<std::byte*>(buffers.outputs[rows.index]) + trips * rows.bytes, 0,
                (length_ - trips) * rows.bytes);
  }

  static std::size_t rowBytes(const TensorType& type) {
    return byteCount(subShape(type.shape, 1, type.shape.rank()), type.dataType);
  }

  /// Fills the three lists, whose order the body's results follow.
  Subroutine compile(const ScanOp& op, const KernelRequest& request) {
    VariableList stacked;
    const std::size_t firstHistory = op.results_.size() - op.carries_;
    for (std::size_t i = op.carries_; i < firstHistory; ++i) {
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
        const bool remembered = !request.unusedOutputs.has(firstHistory + i);
        if (live.has(i) || (!used && !remembered && !read.contains(op.parameters()[i]))) continue;
        live.add(i);
        const std::size_t bytes = byteCount(request.inputs[i].shape, request.inputs[i].dataType);
        carries_.push_back(
            {i, bytes, used, remembered ? std::optional(Rows{firstHistory + i, bytes}) : std::nullopt});
        next.push_back(op.results_[i]);
        grew = true;
      }
    }
    for (std::size_t i = op.carries_; i < op.firstCapture_; ++i) {
      if (read.contains(op.parameters()[i])) sequences_.push_back({i, rowBytes(request.inputs[i])});
    }

    return {op.parameters(), op.parameterTypes(request.inputs), joined(next, stacked), request,
            op.firstCapture_};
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
