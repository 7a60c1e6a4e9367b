#include <algorithm>

#include "onnx/parameters/merged_calls.hpp"

namespace dodiff::detail::interchange {
namespace {

class Splitter {
 public:
  Splitter(FxProgram& program, StoredWeights& weights)
      : program_(program), weights_(weights), calls_(nodes().size(), noCall) {
    for (std::size_t call = 0; call < program.calls.size(); ++call) {
      for (const std::size_t place : program.calls[call].nodes) calls_[place] = call;
    }
    for (std::size_t place = 0; place < nodes().size(); ++place) note(place);
  }

  void splitAll() {
    for (std::size_t place = 0; place < calls_.size(); ++place) {
      if (calls_[place] == noCall) continue;
      const std::string module = moduleOf(place);
      const Names inputs = nodes()[place].inputs;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        const std::string& value = inputs[i];
        if (!isBorrowed(value, module)) continue;
        copyFor(module, value);
        nodes()[place].inputs[i] = copies_.at({module, value});
      }
    }
  }

 private:
  static constexpr std::size_t noCall = SIZE_MAX;

  /// A result of a split, or of what one module computes from it.
  struct Part {
    std::size_t node;
    std::string parameter;
    bool isInner = false;  // that module reads it too, so it is not merely its output
  };

  std::vector<NodeData>& nodes() const { return weights_.graph().nodes; }
  const std::string& moduleOf(std::size_t place) const { return program_.calls[calls_[place]].module; }
  bool isSplit(std::size_t place) const { return calls_[place] == noCall; }

  void note(std::size_t place) {
    const NodeData& node = nodes()[place];
    std::string parameter;
    for (const std::string& input : isSplit(place) ? Names() : node.inputs) {
      const auto part = parts_.find(input);
      if (part == parts_.end() ||
          !(isSplit(part->second.node) || moduleOf(part->second.node) == moduleOf(place)))
        continue;
      part->second.isInner = true;
      parameter = part->second.parameter;
    }
    if (isSplit(place) && !node.inputs.empty() && weights_.has(node.inputs[0]) &&
        program_.parameters.contains(node.inputs[0]))
      parameter = node.inputs[0];
    if (parameter.empty()) return;
    originals_.emplace(place, node);
    for (const std::string& output : node.outputs) {
      if (!output.empty()) parts_.emplace(output, Part{place, parameter});
    }
  }

  bool isBorrowed(const std::string& value, const std::string& module) {
    const auto found = parts_.find(value);
    if (found == parts_.end() || !found->second.isInner) return false;
    const Part& part = found->second;
    return (isSplit(part.node) || moduleOf(part.node) != module) &&
           parameterFor(module, part.parameter) != part.parameter;
  }

  /// The module's own that another module's parameter stands for; that one itself if it has none.
  std::string parameterFor(const std::string& module, const std::string& other) {
    const std::string prefix = module.empty() ? module : module + '.';
    const auto isOwn = [&](const std::string& name) {
      return name.starts_with(prefix) && name.find('.', prefix.size()) == std::string::npos;
    };
    const auto [own, isNew] = copies_.try_emplace({module, other}, other);
    if (!isNew || isOwn(other)) return own->second;
    const bool isVector = weights_.arrayOf(other).shape().rank() == 1;
    const auto unseen = std::ranges::find_if(program_.unseen, [&](const std::string& name) {
      return isOwn(name) && (name.find("bias", prefix.size()) != std::string::npos) == isVector;
    });
    if (unseen == program_.unseen.end()) return other;
    weights_.store(own->second = weights_.freeName(*unseen), weights_.arrayOf(other));
    program_.unseen.erase(unseen);
    return own->second;
  }

  /// Copies the nodes from the splits up to the value, but for those that the module has already.
  void copyFor(const std::string& module, const std::string& value) {
    std::set<std::size_t> needed;
    for (Names left = {value}; !left.empty();) {
      const auto part = parts_.find(left.back());
      left.pop_back();
      if (part == parts_.end() || copies_.contains({module, part->first}) ||
          !needed.insert(part->second.node).second)
        continue;
      std::ranges::copy(originals_.at(part->second.node).inputs, std::back_inserter(left));
    }
    for (const std::size_t place : needed) copyNode(module, place);
    requireWithinLimits(0, std::ssize(nodes()));
  }

  void copyNode(const std::string& module, std::size_t place) {
    NodeData node = originals_.at(place);
    if (isSplit(place)) node.inputs[0] = parameterFor(module, node.inputs[0]);
    for (std::string& input : node.inputs) {
      if (const auto copy = copies_.find({module, input}); parts_.contains(input) && copy != copies_.end())
        input = copy->second;
    }
    for (std::string& output : node.outputs) {
      if (output.empty()) continue;
      std::string& copy = copies_[{module, output}];
      output = copy = weights_.freeName(output);
    }
    if (!isSplit(place)) {
      FxCall call = program_.calls[calls_[place]];
      call.nodes = {nodes().size()};
      program_.calls.push_back(std::move(call));
    }
    nodes().push_back(std::move(node));
  }

  FxProgram& program_;
  StoredWeights& weights_;
  std::vector<std::size_t> calls_;  // of each node that the file has
  std::map<std::string, Part> parts_;
  std::map<std::size_t, NodeData> originals_;                          // the nodes of the parts
  std::map<std::pair<std::string, std::string>, std::string> copies_;  // by a module, and a value's name
};

}  // namespace

void restoreMergedSplits(FxProgram& program, StoredWeights& weights) {
  if (!program.unseen.empty()) Splitter(program, weights).splitAll();
}

}  // namespace dodiff::detail::interchange
