#include "array_call.hpp"

#include <algorithm>
#include <atomic>
#include <memory>
#include <thread>

#include "dodiff/linalg/threads.hpp"

#include "autodiff/host_call.hpp"
#include "autodiff/prepared_op.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/mix_bits.hpp"

namespace dodiff::detail {
namespace {

/// All that decides a call's kernels.
struct CallKey {
  std::uint64_t hash() const {
    // With the thread, so that threads that make the same call do not take each other's kernels.
    std::uint64_t mixed = std::hash<std::thread::id>()(std::this_thread::get_id());
    const auto add = [&](std::int64_t number) {
      mixed = (mixed + static_cast<std::uint64_t>(number)) * 0x9E3779B97F4A7C15U;
    };
    std::ranges::for_each(name, add);
    std::ranges::for_each(settings, add);
    for (const NDArray& array : arrays) {
      add(static_cast<std::int64_t>(array.dataType()));
      std::ranges::for_each(array.shape(), add);
    }
    return mixBits(mixed);
  }

  std::string_view name;
  std::span<const NDArray> arrays;
  std::span<const int> settings;
  int threads;
};

/// A graph with a kernel for each node. Its first variables are the arguments. One thread at a time uses it.
class PreparedCall {
 public:
  PreparedCall(const CallKey& key, const std::function<SDVariable(const SDVariables&)>& function)
      : name_(key.name),
        settings_(key.settings.begin(), key.settings.end()),
        threads_(key.threads),
        arity_(key.arrays.size()) {
    SDVariables arguments;
    for (const NDArray& array : key.arrays)
      arguments.push_back(sd_.placeHolder(nameOfArray(arguments.size()), array.dataType(), array.shape()));
    result_ = &Access::variable(function(arguments));
    for (const auto& node : graph_.nodes()) {
      Types inputs;
      Types outputs;
      for (const Variable* input : node->inputs) inputs.push_back(input->type);
      for (const Variable* output : node->outputs) outputs.push_back(output->type);
      const std::vector<const NDArray*> noConstants(inputs.size());
      Kernel& kernel =
          kernels_.emplace_back(kernelOf(*node->op, node->traits, {inputs, outputs, noConstants}));
      if (!kernel.isView()) addHostCall(kernel);
      scratchBytes_ = std::max(scratchBytes_, kernel.scratchBytes);
    }
  }

  bool isFor(const CallKey& key) const {
    if (key.name != name_ || key.threads != threads_ || key.arrays.size() != arity_ ||
        !std::ranges::equal(key.settings, settings_))
      return false;
    return std::ranges::equal(
        key.arrays, std::span(graph_.variables()).first(arity_), [](const NDArray& array, const auto& own) {
          return array.dataType() == own->type.dataType && array.shape() == own->type.shape;
        });
  }

  /// For one op on two arrays.
  bool canOverwrite(std::span<const NDArray> arrays) const {
    const bool areApart =
        !overlaps(rawData(arrays[0]), byteCount(arrays[0]), rawData(arrays[1]), byteCount(arrays[1]));
    return kernels_.size() == 1 && kernels_[0].mayOverwrite(0, 0) && !kernels_[0].canFail && areApart &&
           result_->type == graph_.variables()[0]->type;
  }

  NDArray overwrite(std::span<const NDArray> arrays) const {
    const std::shared_ptr<void> scratch = scratchBytes_ == 0 ? nullptr : allocateBytes(scratchBytes_);
    const std::array inputs = {rawData(arrays[0]), rawData(arrays[1])};
    void* const output = writableData(arrays[0]);
    kernels_[0].run({inputs.data(), &output, scratch.get()});
    return arrays[0];
  }

  NDArray run(std::span<const NDArray> arrays) {
    std::vector<std::shared_ptr<void>> memory(graph_.variables().size());
    for (const auto& variable : graph_.variables())
      memory[variable->id] =
          ArrayAccess::owner(variable->id < arity_ ? arrays[variable->id] : variable->value);
    const std::shared_ptr<void> scratch = scratchBytes_ == 0 ? nullptr : allocateBytes(scratchBytes_);
    bool isNew = false;
    for (const auto& node : graph_.nodes()) {
      const Kernel& kernel = kernels_[node->id];
      if (kernel.isView()) {
        memory[node->outputs[0]->id] = memory[node->inputs[0]->id];
        continue;
      }
      inputs_.clear();
      outputs_.clear();
      for (const Variable* input : node->inputs) inputs_.push_back(memory[input->id].get());
      for (const Variable* output : node->outputs)
        outputs_.push_back(
            (memory[output->id] = allocateBytes(byteCount(output->type.shape, output->type.dataType))).get());
      kernel.run({inputs_.data(), outputs_.data(), scratch.get()});
      isNew = true;
    }
    const NDArray result =
        ArrayAccess::make(result_->type.shape, result_->type.dataType, memory[result_->id], false);
    return isNew ? result : result.dup();
  }

 private:
  std::string_view name_;
  std::vector<int> settings_;
  int threads_;
  std::size_t arity_;
  SameDiff sd_;
  const Graph& graph_ = Access::graph(sd_);
  const Variable* result_ = nullptr;
  std::vector<Kernel> kernels_;
  std::size_t scratchBytes_ = 0;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
};

/// A cache with one call in each slot. A thread takes the call out while it runs, so there is no lock to wait
/// for, or to inherit by a fork. It is never destroyed, and so serves static objects too.
constinit std::array<std::atomic<PreparedCall*>, 1024> keptCalls = {};

/// A call on large arrays is quick to prepare beside its work. Kept, it would lie among their freed buffers,
/// and stop the allocator from giving those back.
bool paysToKeep(std::span<const NDArray> arrays, const NDArray& result) {
  constexpr std::size_t mostArrays = 16;
  const auto isSmall = [](const NDArray& array) { return array.elementCount() <= 1 << 14; };
  return arrays.size() <= mostArrays && isSmall(result) && std::ranges::all_of(arrays, isSmall);
}

}  // namespace

std::string nameOfArray(std::size_t place) {
  constexpr std::size_t letters = 26;
  return place < letters ? std::string(1, static_cast<char>('a' + place)) : fmt::format("array {}", place);
}

NDArray callOnArrays(const CallSite& site, std::span<const NDArray> arrays, std::span<const int> settings,
                     const std::function<SDVariable(const SDVariables&)>& function, bool mayOverwrite) {
  return located(site, [&] {
    const CallKey key{site.function, arrays, settings, threadCount()};
    std::atomic<PreparedCall*>& slot = keptCalls[key.hash() % keptCalls.size()];
    std::unique_ptr<PreparedCall> call(slot.exchange(nullptr));
    if (!call || !call->isFor(key)) call = std::make_unique<PreparedCall>(key, function);
    NDArray result = mayOverwrite && call->canOverwrite(arrays) ? call->overwrite(arrays) : call->run(arrays);
    if (paysToKeep(arrays, result)) call.reset(slot.exchange(call.release()));
    return result;
  });
}

}  // namespace dodiff::detail
