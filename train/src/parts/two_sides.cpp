#include "parts/two_sides.hpp"

#include "dodiff/ops/math.hpp"

#include "autodiff/build.hpp"
#include "autodiff/checks.hpp"
#include "autodiff/rule_ops.hpp"
#include "autodiff/run_context.hpp"
#include "ops/shape_ops.hpp"
#include "parts/example_axes.hpp"
#include "parts/node_copier.hpp"
#include "parts/reductions.hpp"

namespace dodiff::detail::parts {
namespace {

/// It is part of a total's label, so it has no automatic name, which may differ between ranks.
std::string descriptionOf(const Variable* x) {
  if (x->creator == nullptr) return fmt::format("\"{}\"", x->name);
  return fmt::format("the result of op {}{}", x->creator->op->opName(), atLine(x->creator->site.location));
}

/// The sweep would look for the inputs of a custom gradient behind its value, where their images may not be.
SDVariables withValueApart(const Node& node, SDVariables arguments) {
  if (node.traits.isCustomGradient()) arguments[0] = stopGradient(arguments[0]);
  return arguments;
}

class Separator {
 public:
  Separator(const BatchSpec& spec, const Arrays& sample, std::int64_t examples, const PartLeaves& leaves)
      : graph_(graphOf(leaves.first)),
        spec_(spec),
        leaves_(leaves),
        axes_(std::max<std::int64_t>(examples, 2)) {
    for (const auto& [name, array] : spec.feeds) {
      const TensorType type{array.dataType(), array.shape()};
      if (mayEqual(type, graph_.named(name).type)) axes_.set(&graph_.named(name), {{type, type}});
    }
    for (const auto& [name, array] : sample) {
      const Variable* data = &graph_.named(name);
      if (data->kind != VariableType::PlaceHolder) fail("\"{}\" is fed, but is not a placeholder", name);
      axes_.addData(data, array);
      mayBeRagged_ = mayBeRagged_ || !isKnown(withSize(data->type.shape, 0, 1));
      images_[data].part = Access::handle(*data);
      copier_.forRules()[data] = &graph_.member(whole(data));
    }
    for (const SDVariable& var : spec.trained) {
      images_[&graph_.member(var)] = {var, once(var, leaves)};
      written_.insert(&graph_.member(var));
    }
    for (const Update& update : spec.updates) written_.insert(&graph_.member(update.variable));
    if (const Variable* runs = graph_.runContext().runs) {
      images_[runs] = {leaves.stepKey, leaves.stepKey};
      partKeys_[runs] = leaves.partKey;
      copier_.forRules()[runs] = &graph_.member(leaves.stepKey);
    }
  }

  WholeSide run() {
    VariableList results = membersOf(graph_, spec_.figures);
    for (const Update& update : spec_.updates) results.push_back(&graph_.member(update.value));
    for (const Node* node :
         nodesOf({results}, [&](const Node& each, std::size_t i) { return follows(each, i); }))
      located(node->site, [&] { visit(*node); }, Inner::Keep);

    WholeSide side{{}, spec_.updates, draws_};
    for (const SDVariable& figure : spec_.figures) side.figures.push_back(whole(&graph_.member(figure)));
    for (Update& update : side.updates) update.value = whole(&graph_.member(update.value));
    side.updates.insert(side.updates.end(), tracked_.begin(), tracked_.end());
    return side;
  }

 private:
  /// No plan of a part writes a var, so none could tell whether a batch norm is being trained.
  bool isOpen(const Node& gate) {
    const auto [entry, isNew] = gates_.try_emplace(&gate);
    if (isNew && spec_.training) {
      const VariableList vars = varsDeciding(gate);
      entry->second = vars.empty() ||
                      std::ranges::any_of(vars, [&](const Variable* var) { return written_.contains(var); });
    }
    return entry->second;
  }

  /// Of a variable that is a gate's.
  std::optional<bool> gateValue(const Variable* x) {
    return x->creator != nullptr && x->creator->traits.gatesTraining ? std::optional(isOpen(*x->creator))
                                                                     : std::nullopt;
  }

  /// The argument that a `where` on a gate chooses, unless it must also be broadcast.
  std::optional<std::size_t> choiceOf(const Node& node) {
    if (!node.traits.builtIn || node.op->opName() != "where") return std::nullopt;
    const std::optional<bool> open = gateValue(node.inputs[0]);
    if (!open) return std::nullopt;
    const std::size_t chosen = *open ? 1 : 2;
    return node.inputs[chosen]->type == node.outputs[0]->type ? std::optional(chosen) : std::nullopt;
  }

  bool tracks(const Node& node) {
    return node.traits.tracksState && gateValue(node.inputs[3]).value_or(spec_.training);
  }

  bool follows(const Node& node, std::size_t argument) {
    if (node.traits.gatesTraining) return false;
    if (node.traits.tracksState) return argument == 0 || (argument == 2 && tracks(node));
    const std::optional<std::size_t> choice = choiceOf(node);
    return choice ? argument == *choice : mayNeed(node, argument);
  }

  Images& imagesOf(const Variable* x) {
    return images_.try_emplace(x, Images{Access::handle(*x), Access::handle(*x)}).first->second;
  }

  SDVariable part(const Variable* x) {
    Images& images = imagesOf(x);
    if (const Layout layout = axes_.of(x); images.part.empty())
      images.part = layout.varies() ? ownRows(images.whole, layout.axis, leaves_) : shared(images.whole);
    return images.part;
  }

  SDVariable whole(const Variable* x) {
    Images& images = imagesOf(x);
    if (images.whole.empty()) images.whole = joined(images.part, axes_.of(x).axis, leaves_, descriptionOf(x));
    return images.whole;
  }

  SDVariables partArguments(const Node& node) {
    SDVariables arguments = node.op->args();
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (mayNeed(node, i)) arguments[i] = part(node.inputs[i]);
    }
    return withValueApart(node, arguments);
  }

  SDVariables wholeArguments(const Node& node) {
    SDVariables arguments = node.op->args();
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Variable* x = node.inputs[i];
      if (!mayNeed(node, i)) continue;
      const bool isLike =
          !readsValue(node, i) && !hasRuleOfItsOwn(node) && axes_.of(x).varies() && !madeWhole_.contains(x);
      arguments[i] = isLike ? likeJoined(part(x), axes_.of(x).axis, leaves_, descriptionOf(x)) : whole(x);
    }
    return withValueApart(node, arguments);
  }

  SDVariables withPartKeys(const Node& node, SDVariables arguments) const {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (partKeys_.contains(node.inputs[i])) arguments[i] = partKeys_.at(node.inputs[i]);
    }
    return arguments;
  }

  void give(const Node& node, const SDVariables& values, SDVariable Images::* side) {
    for (std::size_t i = 0; i < values.size(); ++i) images_[node.outputs[i]].*side = values[i];
  }

  void passOn(const Node& node, std::size_t argument) {
    axes_.set(node.outputs[0], axes_.of(node.inputs[argument]));
    const Images images = imagesOf(node.inputs[argument]);
    images_[node.outputs[0]] = images;
  }

  /// The plan that updates the vars also updates these states, so that a step changes all or nothing.
  void track(const Node& node) {
    const SDVariable state = node.op->arg(1);
    auto found =
        std::ranges::find_if(tracked_, [&](const Update& update) { return update.variable.isSame(state); });
    Update& update = found != tracked_.end() ? *found : tracked_.emplace_back(Update{state, state});
    const auto momentum = attribute<double>(node.op->attributes(), "momentum");
    update.value = (1 - momentum) * update.value + momentum * whole(node.inputs[2]);
  }

  void visit(const Node& node) {
    if (node.traits.gatesTraining) {
      const SDVariable value = graph_.addConstant(NDArray::scalar(isOpen(node)));
      images_[node.outputs[0]] = {value, value};
      return;
    }
    if (tracks(node)) track(node);
    if (node.traits.tracksState) return passOn(node, 0);
    if (const std::optional<std::size_t> choice = choiceOf(node)) return passOn(node, *choice);

    draws_ = draws_ || std::ranges::count(node.inputs, graph_.runContext().runs) != 0;
    if (node.op->opName() == "derive_key" && partKeys_.contains(node.inputs[0]))
      partKeys_[node.outputs[0]] = copier_.copy(node, withPartKeys(node, node.op->args()))[0];
    switch (axes_.add(node)) {
      case Role::NoExamples:
      case Role::EachExample:
        return addToParts(node);
      case Role::Sum:
        return give(node, {summed(partCopier_.outputsOn(node, partArguments(node))[0])}, &Images::whole);
      case Role::Reduction:
        return addReduction(node);
      case Role::Whole:
        madeWhole_.insert(node.outputs.begin(), node.outputs.end());
        return give(node, wholeOutputs(node), &Images::whole);
    }
  }

  SDVariables wholeOutputs(const Node& node) {
    const Variable* x = node.inputs[0];
    if (node.op->opName() != "iota" || !node.traits.builtIn || axes_.of(x).axis < 0)
      return copier_.outputsOn(node, wholeArguments(node));
    // Only the sizes that it counts along need be the same in all parts.
    const Axes axes = normalizeAxes(attribute<Axes>(node.op->attributes(), "axes"), x->type.shape.rank());
    if (axes.size() != 1 || axes[0] != axes_.of(x).axis) return copier_.outputsOn(node, wholeArguments(node));
    return {iota(likeJoined(likeAxes({{part(x), axes}}), 0, leaves_, descriptionOf(x)), 0)};
  }

  /// The whole computes its own of an output that cannot be joined. Even one with no examples may depend on a
  /// part's other sizes.
  void addToParts(const Node& node) {
    const auto canJoin = [&](const Variable* x) { return axes_.of(x).varies() && axes_.of(x).canJoin(); };
    const bool draws = axes_.drawsForEach(node);
    const SDVariables arguments = draws ? withPartKeys(node, partArguments(node)) : partArguments(node);
    SDVariables outputs = partCopier_.outputsOn(node, arguments);
    give(node, outputs, &Images::part);
    if (std::ranges::all_of(node.outputs, canJoin)) return;
    if (draws) {
      for (SDVariable& output : outputs) {
        output = refused(output, descriptionOf(node.outputs[0]) +
                                     " is random, and is needed for all the examples at once, but cannot be "
                                     "put in their order. With a cluster or accumulate, put the examples' "
                                     "axis first before you merge it with another");
      }
    } else if (const SDVariables others = wholeArguments(node); !NodeCopier::areSame(arguments, others)) {
      outputs = copier_.outputsOn(node, others);
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!canJoin(node.outputs[i])) images_[node.outputs[i]].whole = outputs[i];
    }
  }

  /// How many elements of the node's argument lie along its axes. Where the number of examples tells that, no
  /// rank has to wait for it.
  SDVariable countFor(const Node& node) {
    const Attributes attributes = node.op->attributes();
    if (!attributes.contains("axes")) return {};
    const auto axes = attribute<Axes>(attributes, "axes");
    if (mayBeRagged_) return summed(termCount(cast(part(node.inputs[0]), DataType::Bool), axes));
    const Shape shape = axes_.of(node.inputs[0]).types[0].shape;
    std::int64_t count = 1;
    for (const int axis : axes) count *= shape[axis];
    return leaves_.examples * (count / axes_.examples());
  }

  void addReduction(const Node& node) {
    const Variable* x = node.inputs[0];
    const std::vector<Images> outputs =
        reducedInParts(node, {part(x), axes_.of(x).axis, countFor(node)},
                       node.inputs.size() > 1 ? whole(node.inputs[1]) : SDVariable());
    for (std::size_t i = 0; i < outputs.size(); ++i) images_[node.outputs[i]] = outputs[i];
    const Layout first = axes_.of(node.outputs[0]);
    if (first.varies() && !first.canJoin()) images_[node.outputs[0]].whole = wholeOutputs(node)[0];
  }

  Graph& graph_;
  const BatchSpec& spec_;
  const PartLeaves& leaves_;
  ExampleAxes axes_;
  NodeCopier copier_, partCopier_;
  std::unordered_map<const Variable*, Images> images_;
  std::unordered_map<const Variable*, SDVariable> partKeys_;
  std::unordered_map<const Node*, bool> gates_;
  VariableSet written_, madeWhole_;
  std::vector<Update> tracked_;
  bool draws_ = false;
  bool mayBeRagged_ = false;  // the examples of two parts may differ in size
};

}  // namespace

WholeSide separated(const BatchSpec& spec, const Arrays& sample, std::int64_t examples,
                    const PartLeaves& leaves) {
  return Separator(spec, sample, examples, leaves).run();
}

}  // namespace dodiff::detail::parts
