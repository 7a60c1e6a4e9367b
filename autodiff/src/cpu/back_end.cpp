#include "cpu/back_end.hpp"

#include <algorithm>
#include <cstring>

#include "autodiff/nesting.hpp"
#include "cpu/epilogue_kernels.hpp"
#include "cpu/index_checks.hpp"
#include "cpu/kernels.hpp"
#include "cpu/mosaics.hpp"
#include "cpu/row_parts.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/errors/fail.hpp"
#include "linalg/threads/thread_scratch.hpp"
#include "memory/edits.hpp"
#include "native/native_writer.hpp"

namespace dodiff::detail {
namespace {

bool hasType(const NDArray& array, const TensorType& type) {
  return array.dataType() == type.dataType && array.shape() == type.shape;
}

/// A routine in a frame, with arrays for its feeds and outputs.
class CpuExecutable final : public Executable {
 public:
  CpuExecutable(std::shared_ptr<const Routine> routine, std::size_t ownBytes, VariableList written)
      : routine_(std::move(routine)),
        ownBytes_(ownBytes),
        written_(std::move(written)),
        bound_(routine_->feeds().size()) {}

  std::size_t frameBytes() const override { return routine_->frameBytes(); }
  std::size_t ownBytes() const override { return ownBytes_; }

  void occupy(std::shared_ptr<void> frame) override {
    frame_ = std::move(frame);
    routine_->open(frame_.get());
    outputs_.clear();
    for (const auto& [type, offset, slots] : routine_->outputs()) {
      void* data = static_cast<std::byte*>(frame_.get()) + offset;
      outputs_.push_back(ArrayAccess::make(type.shape, type.dataType, {frame_, data}, false));
    }
  }

  void allocate() override {
    occupy(allocateFrame(frameBytes()));
    for (const NDArray& output : outputs_) std::memset(writableData(output), 0, byteCount(output));
  }

  std::unique_ptr<Executable> clone() const override {
    auto copy = std::make_unique<CpuExecutable>(routine_, ownBytes_, written_);
    copy->allocate();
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
    for (const Variable* variable : written_) ++variable->version;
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
  std::size_t ownBytes_;
  VariableList written_;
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

/// Calls the function on the program, and then on each body inside it.
void forEachProgram(Program& program, const std::function<void(Program&)>& visit) {
  visit(program);
  for (const Instruction& instruction : program.instructions) {
    if (!instruction.kernel.step) continue;
    for (Body& body : instruction.kernel.step->bodies) {
      located(instruction.node->site, requireStackForBody, Inner::Keep);
      forEachProgram(body.program, visit);
    }
  }
}

/// A rough guess at what its routine will hold.
std::size_t ownBytesOf(const Program& program) {
  constexpr std::size_t ofStep = 1024, ofOp = 512;
  std::size_t bytes = program.keptBytes;
  for (const Instruction& each : program.instructions)
    bytes += ofStep + ofOp * each.fused.size() + each.kernel.keptBytes;
  return bytes;
}

class Cpu final : public BackEnd {
 public:
  std::int64_t packedSize(const ProductSpec& product) const override { return detail::packedSize(product); }

  std::optional<std::int64_t> epilogueCost(const EpilogueStep& step) const override {
    return costOfEpilogue(step);
  }
  bool keepsArrays() const override { return true; }

  /// A tile of one number saves nothing, and native code joins such ops in its own way.
  bool fusesScalars() const override { return false; }

  std::unique_ptr<Executable> load(Program program) const override {
    std::size_t ownBytes = 0;
    if (program.passes.fuse) joinRunsByRows(program);
    forEachProgram(program, [&](Program& each) {
      if (each.passes.fuse) splitScans(each);
      if (each.passes.simplify && each.passes.fuse) readThroughJoins(each);
      ownBytes += ownBytesOf(each);
    });
    if (program.passes.inPlace && !program.checksNonFinite) {
      planEdits(program);
      separateIndexChecks(program);
    }
    VariableList written;
    for (const Program::Assignment& update : program.updates)
      written.push_back(program.values[update.target].variable);
    NativeWriter native{program.passes.native ? Assembler::make() : nullptr};
    const auto loaded = std::make_shared<Loaded>(std::move(program), native);
    return std::make_unique<CpuExecutable>(std::shared_ptr<const Routine>(loaded, &loaded->routine), ownBytes,
                                           std::move(written));
  }
};

}  // namespace

const BackEnd& cpuBackEnd() {
  static constexpr Cpu cpu;
  return cpu;
}

}  // namespace dodiff::detail
