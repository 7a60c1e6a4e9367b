// The dynamo exporter notes on each node which of PyTorch's calls it is part of, with that call's arguments.
// The arrays that a call's nodes read are matched with those, in order. The exporter has also dropped biases
// of zeros, folded what depends on parameters alone, and stored its own constants as it does weights.

#include <algorithm>

#include <fmt/ranges.h>

#include "import/mapping.hpp"
#include "onnx/parameters/merged_calls.hpp"

namespace dodiff::detail::interchange {
namespace {

/// A node's input that is a stored array.
struct Slot {
  std::size_t node, input;
  std::string array;
};

class Restorer {
 public:
  Restorer(StoredWeights& weights, FxProgram program) : weights_(weights), program_(std::move(program)) {}

  void restore() {
    restoreMergedSplits(program_, weights_);
    restoreMergedCalls(program_, weights_);
    matchWithoutNotes();
    for (const FxCall& call : program_.calls) restoreBias(call);
    for (const FxCall& call : program_.calls) match(call);
    // These take the stored array itself, unless a parameter has.
    for (const auto& [slot, purpose] : folded_) give(slot, arrayFor(slot.array, purpose));
    for (const Slot& slot : derived_) give(slot, derived(slot.array));
    for (const Slot& slot : constants_) {
      const std::string name = arrayFor(slot.array, "constant");
      weights_.keepConstant(name);
      give(slot, name);
    }
  }

 private:
  NodeData& nodeAt(std::size_t place) const { return weights_.graph().nodes[place]; }
  void give(const Slot& slot, const std::string& name) const { nodeAt(slot.node).inputs[slot.input] = name; }

  bool isTensor(const std::string& argument) const { return program_.tensors.contains(argument); }

  std::vector<Slot> slotsOf(const FxCall& call) const {
    std::vector<Slot> slots;
    for (const std::size_t node : call.nodes) {
      const Names& inputs = nodeAt(node).inputs;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (weights_.has(inputs[i])) slots.push_back({node, i, inputs[i]});
      }
    }
    return slots;
  }

  /// A batch norm that was folded into a convolution leaves its own bias there.
  void restoreBias(const FxCall& call) {
    Names parameters;
    for (const std::string& argument : call.arguments) {
      if (isTensor(argument) && program_.parameters.contains(program_.tensors.at(argument)))
        parameters.push_back(program_.tensors.at(argument));
    }
    NodeData& node = nodeAt(call.nodes.back());
    if (!listed(node.opType, "Conv ConvTranspose Gemm") || node.inputs.size() != 2 ||
        !weights_.has(node.inputs[1]) || parameters.size() <= slotsOf(call).size())
      return;
    const auto integer = [&](const std::string& name, std::int64_t fallback) {
      const auto found = node.attributes.find(name);
      const auto* value =
          found == node.attributes.end() ? nullptr : std::get_if<std::int64_t>(&found->second);
      return value != nullptr ? *value : fallback;
    };
    const NDArray filter = weights_.arrayOf(node.inputs[1]);
    const std::int64_t groups = node.opType == "ConvTranspose" ? integer("group", 1) : 1;
    if (filter.shape().rank() < 2 || groups < 1) return;
    const bool isFirst = node.opType == "Conv" || integer("transB", 0) != 0;
    const std::string name =
        weights_.has(parameters.back()) ? parameters.back() : weights_.freeName(parameters.back());
    if (!weights_.has(name))
      weights_.storeZeros(name, {Shape{filter.shape()[isFirst ? 0 : 1], groups}.elementCount()},
                          filter.dataType());
    node.inputs.push_back(name);
  }

  /// The arguments that have become stored arrays: the module's tensors, and results of constant folding.
  /// Those are told from the results of ops that did nothing by counting the other values that the nodes
  /// take.
  Names storedArguments(const FxCall& call) const {
    std::set<std::string> inside = {""};
    std::set<std::string> taken;
    for (const std::size_t node : call.nodes) {
      for (const std::string& input : nodeAt(node).inputs) {
        if (!inside.contains(input) && !weights_.has(input) && !input.starts_with("val_"))
          taken.insert(input);
      }
      inside.insert(nodeAt(node).outputs.begin(), nodeAt(node).outputs.end());
    }
    std::ptrdiff_t renamed = std::ranges::count_if(
        taken, [&](const std::string& name) { return std::ranges::count(call.arguments, name) == 0; });
    Names stored;
    for (const std::string& argument : call.arguments) {
      const bool isGone = !isTensor(argument) && !weights_.isTaken(argument);
      if (isTensor(argument) || weights_.has(argument) || (isGone && renamed-- <= 0))
        stored.push_back(argument);
    }
    return stored;
  }

  bool isConstant(const Slot& slot) const {
    if (!program_.parametersBehind(slot.array).empty()) return false;
    return program_.foldedFrom.contains(slot.array) || program_.buffers.contains(slot.array) ||
           weights_.arrayOf(slot.array).shape().rank() == 0;
  }

  void match(const FxCall& call) {
    std::vector<Slot> slots = slotsOf(call);
    const auto dropConstants = [&](const auto& isOne) {
      std::ranges::copy_if(slots, std::back_inserter(constants_), isOne);
      std::erase_if(slots, isOne);
    };
    Names arguments = storedArguments(call);
    dropConstants([&](const Slot& slot) {
      return arguments.empty() ||
             (call.op == "group_norm" && nodeAt(slot.node).opType == "InstanceNormalization");
    });
    if (slots.size() != arguments.size()) {
      dropConstants([&](const Slot& slot) { return isConstant(slot); });
      if (slots.size() != arguments.size())
        std::erase_if(arguments, [&](const std::string& argument) { return !isTensor(argument); });
    }
    for (std::size_t i = 0; i < slots.size(); ++i) {
      if (slots.size() == arguments.size() && isTensor(arguments[i])) {
        giveTensor(slots[i], program_.tensors.at(arguments[i]), call);
      } else if (slots.size() == arguments.size() || arguments.empty()) {
        (isConstant(slots[i]) ? constants_ : derived_).push_back(slots[i]);
      } else {
        folded_.emplace_back(slots[i], fmt::format("{} {}", fmt::join(arguments, " "), i));
      }
    }
  }

  /// The exporter's rewrites leave a few such nodes.
  void matchWithoutNotes() {
    FxCall rest;
    for (std::size_t node = 0; node < weights_.graph().nodes.size(); ++node) {
      if (nodeAt(node).note.empty()) rest.nodes.push_back(node);
    }
    for (const Slot& slot : slotsOf(rest)) {
      if (isConstant(slot)) {
        constants_.push_back(slot);
      } else if (program_.foldedFrom.contains(slot.array)) {
        derived_.push_back(slot);
      } else {
        claimed_.insert(slot.array);
      }
    }
  }

  /// Gives a slot the module's tensor, under its own name and in its own layout if the array shows that.
  void giveTensor(const Slot& slot, const std::string& name, const FxCall& call) {
    const NDArray array = weights_.arrayOf(slot.array);
    const bool isTurned = call.op == "linear" && nodeAt(slot.node).opType == "MatMul" && slot.input == 1 &&
                          array.shape().rank() == 2;
    const Relation relation = isTurned ? Relation::Transposed : Relation::Same;
    const bool isPlain = isTurned || !program_.foldedFrom.contains(slot.array);
    const bool isTrained = program_.parameters.contains(name) || isStatistic(nodeAt(slot.node), slot.input);
    if (!isTrained) return constants_.push_back(slot);
    if (isPlain && !weights_.isTaken(name)) weights_.store(name, array, relation);
    const Relation found = weights_.has(name) ? relationOf(weights_.arrayOf(name), array) : Relation::None;
    if (found == Relation::None) return folded_.push_back({slot, name});
    claimed_.insert(name);
    give(slot, weights_.viewOf(name, array, isTurned && found == Relation::Same ? relation : found));
  }

  /// One array for each purpose.
  std::string arrayFor(const std::string& array, const std::string& purpose) {
    const auto [found, isNew] = purposes_.emplace(std::pair(array, purpose), array);
    if (isNew && !claimed_.insert(array).second) found->second = weights_.copyOf(array);
    return found->second;
  }

  /// The stored array that a folded result comes from: a parameter if it only moves that one's elements.
  /// `core` is the result without its repeats.
  std::string originOf(const std::string& array, const NDArray& core) {
    const Names sources = program_.parametersBehind(array);
    const auto moved = std::ranges::find_if(sources, [&](const std::string& source) {
      return weights_.has(source) && relationOf(weights_.arrayOf(source), core) != Relation::None;
    });
    if (moved != sources.end()) return *claimed_.insert(*moved).first;

    const bool repeats = core.shape() != weights_.arrayOf(array).shape();
    const bool isParameter = sources.size() == 1 && withoutCount(array) == "expand";
    std::string origin =
        repeats ? weights_.freeName(isParameter ? sources[0] : array) : arrayFor(array, "derived");
    if (repeats) weights_.store(origin, core);
    for (const std::string& source : sources) {
      if (claimed_.contains(source) && weights_.has(source)) weights_.doubtFolded(source, origin);
    }
    return origin;
  }

  /// For a folded result, such as that of `w.t()` or of `token.expand(batch, -1, -1)`. Its notes name the
  /// parameters of its first use alone.
  std::string derived(const std::string& array) {
    const NDArray wanted = weights_.arrayOf(array);
    const NDArray core = withoutRepeats(wanted, withoutCount(array) == "expand");
    const auto [first, isNew] = origins_.try_emplace(array);
    if (isNew) first->second = originOf(array, core);
    std::string origin = first->second;
    if ((!isNew || program_.parameters.contains(array)) && !program_.unseen.empty()) {
      origin = weights_.copyOf(origin);
      weights_.doubt(first->second, origin);
    }
    const std::string view = weights_.viewOf(origin, core, relationOf(weights_.arrayOf(origin), core));
    return core.shape() == wanted.shape() ? view : weights_.viewOf(view, wanted, Relation::Repeated);
  }

  StoredWeights& weights_;
  FxProgram program_;
  std::vector<std::pair<Slot, std::string>> folded_;  // with what tells its parameters from others
  std::vector<Slot> derived_, constants_;
  std::set<std::string> claimed_;
  std::map<std::string, std::string> origins_;
  std::map<std::pair<std::string, std::string>, std::string> purposes_;
};

}  // namespace

void restoreFromDynamo(StoredWeights& weights, const DynamoNotes& notes) {
  Restorer(weights, FxProgram(weights.graph(), notes)).restore();
}

}  // namespace dodiff::detail::interchange
