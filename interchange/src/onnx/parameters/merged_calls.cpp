#include "onnx/parameters/merged_calls.hpp"

#include <algorithm>

namespace dodiff::detail::interchange {
namespace {

std::string_view lastPieceOf(std::string_view name) { return name.substr(name.rfind('.') + 1); }

class Splitter {
 public:
  Splitter(FxProgram& program, StoredWeights& weights) : program_(program), weights_(weights) {
    for (std::size_t call = 0; call < program.calls.size(); ++call)
      places_.emplace(program.calls[call].name, call);
  }

  void splitSourcesOf(std::size_t reader) {
    std::map<std::string, std::size_t> reads;
    for (const std::size_t node : std::vector(program_.calls[reader].nodes)) {
      const Names inputs = nodeAt(node).inputs;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        const std::string& kept = inputs[i];
        if (!places_.contains(kept)) continue;
        const Names meant = namesFor(kept, program_.calls[reader]);
        if (meant.empty()) continue;
        const std::string& name = meant[reads[kept]++ % meant.size()];
        if (name == kept || !(restored_.contains(name) || addTwin(kept, name))) continue;
        nodeAt(node).inputs[i] = name;
      }
    }
  }

 private:
  NodeData& nodeAt(std::size_t place) const { return weights_.graph().nodes[place]; }

  /// The reader's arguments that a value may stand for.
  Names namesFor(const std::string& kept, const FxCall& reader) const {
    Names names = reader.arguments;
    std::erase_if(names, [&](const std::string& name) {
      const bool isLost = restored_.contains(name) || (!weights_.isTaken(name) && !places_.contains(name));
      return name != kept && !(isLost && withoutCount(name) == withoutCount(kept));
    });
    return names;
  }

  /// Replaces each of a call's parameters by an unseen one of the same kind. False if it has none, or one is
  /// lacking.
  bool takeParameters(FxCall& call) {
    Names left = program_.unseen;
    for (std::string& argument : call.arguments) {
      const auto tensor = program_.tensors.find(argument);
      if (tensor == program_.tensors.end() || !program_.parameters.contains(tensor->second)) continue;
      const auto other = std::ranges::find(left, lastPieceOf(tensor->second), lastPieceOf);
      if (other == left.end()) return false;
      program_.tensors[argument = '%' + *other] = *other;
      left.erase(other);
    }
    return std::exchange(program_.unseen, left).size() != left.size();
  }

  bool addTwin(const std::string& kept, const std::string& name) {
    FxCall twin = program_.calls[places_.at(kept)];
    if (!takeParameters(twin)) return false;
    std::map<std::string, std::string> renamed;
    for (std::size_t& place : twin.nodes) {
      NodeData node = nodeAt(place);
      for (std::string& input : node.inputs) input = renamed.contains(input) ? renamed.at(input) : input;
      for (std::string& output : node.outputs) {
        if (!output.empty()) output = renamed[output] = weights_.freeName(output == kept ? name : output);
      }
      place = weights_.graph().nodes.size();
      weights_.graph().nodes.push_back(std::move(node));
    }
    twin.name = name;
    program_.calls.push_back(std::move(twin));
    restored_.insert(name);
    return true;
  }

  FxProgram& program_;
  StoredWeights& weights_;
  std::map<std::string, std::size_t> places_;  // of the calls that the file has
  std::set<std::string> restored_;
};

}  // namespace

void restoreMergedCalls(FxProgram& program, StoredWeights& weights) {
  if (program.unseen.empty()) return;
  Splitter splitter(program, weights);
  for (std::size_t call = 0, count = program.calls.size(); call < count; ++call)
    splitter.splitSourcesOf(call);
}

}  // namespace dodiff::detail::interchange
