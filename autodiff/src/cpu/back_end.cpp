#include "cpu/back_end.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/kernels.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/errors/fail.hpp"
#include "linalg/threads/thread_scratch.hpp"
#include "linalg/tiles/tile_layout.hpp"
#include "native/native_writer.hpp"

namespace dodiff::detail {
namespace {

bool hasType(const NDArray& array, const TensorType& type) {
  return array.dataType() == type.dataType && array.shape() == type.shape;
}

/// Large arrays start on a page, so a frame starts half-way through one. A loop that loads and stores at the
/// same place in two pages is 8% slower: the processor first compares only the addresses' low bits.
std::shared_ptr<void> allocateFrame(std::size_t bytes) {
  constexpr std::size_t halfPage = 2048;
  std::shared_ptr<void> memory = allocateBytes(bytes + halfPage);
  return {memory, static_cast<std::byte*>(memory.get()) + halfPage};
}

/// A routine with a frame of its own, and arrays for its feeds and outputs.
class CpuExecutable final : public Executable {
 public:
  explicit CpuExecutable(std::shared_ptr<const Routine> routine)
      : routine_(std::move(routine)),
        frame_(allocateFrame(routine_->frameBytes())),
        bound_(routine_->feeds().size()) {
    routine_->open(frame_.get());
    for (const auto& [type, offset, slots] : routine_->outputs()) {
      void* data = static_cast<std::byte*>(frame_.get()) + offset;
      outputs_.push_back(ArrayAccess::make(type.shape, type.dataType, {frame_, data}, false));
      std::memset(data, 0, byteCount(outputs_.back()));  // for whoever looks before the first run
    }
  }

  std::unique_ptr<Executable> clone() const override {
    auto copy = std::make_unique<CpuExecutable>(routine_);
    for (std::size_t feed = 0; feed < bound_.size(); ++feed) copy->bind(feed, bound_[feed].array);
    return copy;
  }

  bool accepts(const Bindings& bindings) const override {
    return std::ranges::all_of(routine_->feeds(), [&](const Routine::Feed& feed) {
      const auto found = bindings.find(feed.variable);
      return found != bindings.end() && hasType(found->second, feed.type);
    });
  }

  void bind(const Variable& placeHolder, const NDArray& array) override {
    const auto& feeds = routine_->feeds();
    const auto found = std::ranges::find(feeds, &placeHolder, &Routine::Feed::variable);
    if (found != feeds.end()) bind(found - feeds.begin(), array);
  }

  void bind(const Bindings& bindings) override {
    for (std::size_t feed = 0; feed < bound_.size(); ++feed)
      bind(feed, bindings.at(routine_->feeds()[feed].variable));
  }

  void unbind() override {
    for (Bound& bound : bound_) bound.array = {};
  }

  void run(Timing* timing) override {
    reserveThreadScratch();  // so that a lack of it cannot stop a run half-way
    for (const Bound& bound : bound_) {
      if (bound.staged) copyValues(bound.array, bound.staging);
    }
    routine_->run(frame_.get(), timing == nullptr ? nullptr : timing->steps,
                  timing == nullptr ? nullptr : &timing->instants);
  }

  const std::vector<NDArray>& outputs() const override { return outputs_; }
  PlanDescription describe() const override { return routine_->describe(); }

 private:
  struct Bound {
    NDArray array;
    NDArray staging;  // what the steps read instead, if the array lies in the frame
    bool staged = false;
  };

  void bind(std::size_t feed, const NDArray& array) {
    const auto& [variable, type, slots] = routine_->feeds()[feed];
    if (!hasType(array, type)) {
      fail("bind: the plan was compiled for \"{}\" as {} {}, not {} {}; compile another", variable->name,
           type.dataType, type.shape, array.dataType(), array.shape());
    }
    // An output that is fed back in would be overwritten while it is being read.
    const bool staged = overlaps(rawData(array), byteCount(array), frame_.get(), routine_->frameBytes());
    Bound& bound = bound_[feed];
    if (staged && bound.staging.elementCount() == 0) bound.staging = allocateArray(type.shape, type.dataType);
    bound.staged = staged;
    bound.array = array;
    routine_->bind(frame_.get(), feed, rawData(staged ? bound.staging : array));
  }

  std::shared_ptr<const Routine> routine_;
  std::shared_ptr<void> frame_;
  std::vector<Bound> bound_;      // by feed
  std::vector<NDArray> outputs_;  // these share the frame
};

/// A routine, and the native code that its steps and its bodies' steps call.
struct Loaded {
  Loaded(Program program, NativeWriter& native)
      : routine(std::move(program), {native.assembler ? &native : nullptr}),
        code(native.assembler ? native.assembler->finish() : nullptr) {}

  Routine routine;
  std::shared_ptr<const void> code;
};

class Cpu final : public BackEnd {
 public:
  std::int64_t packedSize(const ProductSpec& product) const override { return detail::packedSize(product); }

  std::optional<std::int64_t> epilogueCost(const ProductSpec& product, const TileSpec& tiles) const override {
    const TileLayout layout(tiles);
    const std::int64_t cost = layout.cost / layout.tile;
    return MatrixProduct(product, cost).stripRows() != 0 ? std::optional(cost) : std::nullopt;
  }

  /// A tile of one number saves nothing, and native code joins such ops in its own way.
  bool fusesScalars() const override { return false; }

  std::unique_ptr<Executable> load(Program program) const override {
    NativeWriter native{program.passes.native ? Assembler::make() : nullptr};
    const auto loaded = std::make_shared<Loaded>(std::move(program), native);
    return std::make_unique<CpuExecutable>(std::shared_ptr<const Routine>(loaded, &loaded->routine));
  }
};

}  // namespace

const BackEnd& cpuBackEnd() {
  static constexpr Cpu cpu;
  return cpu;
}

}  // namespace dodiff::detail
