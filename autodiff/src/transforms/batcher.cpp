// Automatic vectorisation, as by JAX's vmap. Each node that depends on the entry is added again, with the
// batch as a leading axis. For entries x of shape [3], and w from outside:
//
//   a = x * w          [3]        as = xs * w                      [n, 3]    by the op's batching rule
//   s = sum(a, 0)      []         ss = sum(as, 1)                  [n]
//   y = myOp(s)        []         ys = scan(ss) { s -> myOp(s) }   [n]       in a loop, for want of one
//
// A branch or a loop is batched as a whole, unless its condition differs by entry. Then it runs in such a
// loop too, so that an entry never meets an op on a path that it did not choose.

#include "transforms/batcher.hpp"

#include <algorithm>

#include "dodiff/autodiff/gradients.hpp"

#include "autodiff/rebound_op.hpp"
#include "autodiff/users_ops.hpp"
#include "regions/scan_op.hpp"

namespace dodiff::detail {
namespace {

class Batcher {
 public:
  Batcher(Images parameters, const SDVariable& entries)
      : graph_(graphOf(entries)), entries_(entries), images_(std::move(parameters)) {
    for (const auto& [parameter, image] : images_) parameters_.push_back(parameter);
    std::ranges::sort(parameters_, {}, &Variable::id);
  }

  std::vector<Image> imagesOf(const VariableList& variables) const {
    std::vector<Image> images;
    for (const Variable* variable : variables)
      images.push_back(images_.contains(variable) ? images_.at(variable) : Image{Access::handle(*variable)});
    return images;
  }

  /// What it adds keeps the line that made the node and, in a gradient, the op whose rule it is a part of.
  void visit(const Node& node) {
    bool differs = hasUsersRule(node);
    if (!differs &&
        std::ranges::none_of(node.inputs, [&](const Variable* input) { return images_.contains(input); }))
      return;
    const bool isOfRule = node.origin != nullptr && node.origin->id < node.id;
    const Temporarily origin(graph_.scope().origin, isOfRule ? copyOf(node.origin) : graph_.scope().origin);
    const std::size_t first = graph_.nodeCount();

    const std::vector<Image> arguments = imagesOf(node.inputs);
    for (std::size_t i = 0; i < arguments.size(); ++i)
      differs = differs || (arguments[i].isBatched && takesValue(node, i));
    const std::vector<Image> outputs =
        located(node.site, [&] { return outputsOf(node, arguments, differs); }, Inner::Keep);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) images_[node.outputs[i]] = outputs[i];

    const Node* copy = graph_.member(outputs[0].variable).creator;
    const bool isLoop = copy != nullptr && copy->traits.holdsRegion;
    for (const auto& added : std::span(graph_.nodes()).subspan(first)) {
      const bool isInBody = node.traits.holdsRegion && !added->traits.holdsRegion;
      if (added->origin == graph_.scope().origin && !isInBody)
        added->site = node.site;  // the nodes of a custom rule or a body have their own
      if (!isLoop && added->op->opName() == node.op->opName()) copy = added.get();
    }
    if (copy != nullptr) copies_[&node] = copy;
  }

 private:
  const Node* copyOf(const Node* node) const { return copies_.contains(node) ? copies_.at(node) : node; }

  std::vector<Image> outputsOf(const Node& node, const std::vector<Image>& arguments, bool differs) {
    std::vector<Image> outputs;
    if (node.traits.holdsRegion && differs) outputs = batchedRegion(node, arguments, entries_);
    if (!outputs.empty()) return outputs;
    for (const SDVariable& output : differs ? forAllEntries(node, arguments) : forAnyEntry(node, arguments))
      outputs.push_back({output, differs});
    return outputs;
  }

  /// A body reads nothing but its parameters, so the copy shares it.
  SDVariables addCopy(const Node& node, const SDVariables& arguments, Replacements forRule = {}) {
    auto op = reboundOp(*node.op, arguments, node.op->attributes(),
                        std::make_shared<const Replacements>(std::move(forRule)));
    return graph_.addNode(std::move(op)).op->outputVariables();
  }

  /// For a node that takes no more of an entry than its shape.
  SDVariables forAnyEntry(const Node& node, const std::vector<Image>& arguments) {
    SDVariables likes;
    for (const Image& argument : arguments) likes.push_back(argument.entryLike());
    return addCopy(node, likes);
  }

  SDVariables forAllEntries(const Node& node, const std::vector<Image>& arguments) {
    if (node.traits.tracksState) {
      fail("\"{}\" cannot be tracked inside vmap; there, freeze the statistics or use none",
           node.inputs[1]->name);
    }
    if (node.traits.isCustomGradient()) return withBatchedRule(node, arguments);
    const DifferentialFunction& op = *node.op;
    SDVariables outputs;
    if (!node.traits.holdsRegion && !isUsers(node)) outputs = Access::batched(op, {op, arguments, entries_});
    return outputs.empty() ? inLoop(node, arguments) : outputs;
  }

  SDVariables inLoop(const Node& node, const std::vector<Image>& arguments) {
    ScanSpec spec;
    const auto elementOf = [&](const SDVariable& sequence, const TensorType& type) {
      return spec.sequences.emplace_back(Passed{graph_.addParameter(type), sequence}).parameter;
    };
    elementOf(entries_, {entries_.dataType(), {}});  // for the length
    SDVariables inside;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].isBatched && takesValue(node, i)) {
        inside.push_back(Access::handle(*elementOf(arguments[i].variable, node.inputs[i]->type)));
        continue;
      }
      const Variable* captured = &graph_.member(inside.emplace_back(arguments[i].entryLike()));
      if (std::ranges::count(spec.captures, captured, &Passed::parameter) == 0)
        spec.captures.push_back({captured, inside.back()});
    }
    // A user's rule may read any variable of the entry, which it then computes again from these.
    Replacements forRule;
    for (const Variable* parameter : isUsers(node) ? parameters_ : VariableList()) {
      const auto& [variable, isBatched] = images_.at(parameter);
      forRule[parameter] = isBatched ? elementOf(variable, parameter->type) : &graph_.member(variable);
    }
    spec.outputs = membersOf(graph_, addCopy(node, inside, std::move(forRule)));
    return addScan(spec);
  }

  /// An input that all entries share gets the sum of what the rule gives for each.
  SDVariables withBatchedRule(const Node& node, const std::vector<Image>& arguments) {
    const Attributes attributes = node.op->attributes();
    const VariableList parameters = variablesAttribute(attributes, "parameters", entries_);
    const VariableList results = variablesAttribute(attributes, "results", entries_);
    const auto inputs = std::span(arguments).subspan(1, results.size());
    const auto rule = [&](const SDVariable& gradient, const SDVariable& result) {
      Images given = {{parameters[0], {gradient, true}}, {parameters[1], {result, true}}};
      for (std::size_t i = 2; i < parameters.size(); ++i)
        given[parameters[i]] = arguments[results.size() + i - 1];
      SDVariables slopes;
      for (const Image& slope : batchedResults({results}, std::move(given), entries_)) {
        const Image& input = inputs[slopes.size()];
        slopes.push_back(input.isBatched ? slope.stacked(entries_)
                                         : collect(slope.stacked(entries_), input.variable));
      }
      return slopes;
    };
    SDVariables listed;
    for (const Image& input : inputs) listed.push_back(input.variable);
    return {customGradient(std::string(node.op->opName()), arguments[0].stacked(entries_), listed, rule)};
  }

  Graph& graph_;
  SDVariable entries_;
  VariableList parameters_;
  Images images_;  // of the parameters, and of the variables that depend on them
  std::unordered_map<const Node*, const Node*> copies_;
};

}  // namespace

std::vector<Image> batchedResults(Region region, Images parameters, const SDVariable& entries,
                                  std::size_t firstInside) {
  const VariableList results = region.results;
  for (const auto& [parameter, image] : parameters) region.parameters.insert(parameter);
  Batcher batcher(std::move(parameters), entries);
  const auto staysInside = [&](const Node& node, std::size_t i) { return node.inputs[i]->id >= firstInside; };
  std::erase_if(region.results, [&](const Variable* result) { return result->id < firstInside; });
  for (const Node* node : nodesOf(region, staysInside)) batcher.visit(*node);
  return batcher.imagesOf(results);
}

}  // namespace dodiff::detail
