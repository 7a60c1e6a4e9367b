#include "parts/two_sides.hpp"

#include <limits>

#include "dodiff/ops/math.hpp"
#include "dodiff/ops/reduce.hpp"

#include "autodiff/build.hpp"
#include "autodiff/rule_ops.hpp"
#include "autodiff/run_context.hpp"
#include "parts/example_axes.hpp"
#include "parts/node_copier.hpp"

namespace dodiff::detail::parts {
namespace {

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
  /// Either is made from the other when it is first needed.
  struct Images {
    SDVariable part, whole;
  };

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

  /// The argument that a `where` on a gate chooses.
  std::optional<std::size_t> choiceOf(const Node& node) {
    if (!node.traits.builtIn || node.op->opName() != "where") return std::nullopt;
    const std::optional<bool> open = gateValue(node.inputs[0]);
    return open ? std::optional<std::size_t>(*open ? 1 : 2) : std::nullopt;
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
    if (images.whole.empty()) images.whole = joined(images.part, axes_.of(x).axis, leaves_);
    return images.whole;
  }

  SDVariables partArguments(const Node& node) {
    SDVariables arguments = node.op->args();
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (mayNeed(node, i)) arguments[i] = part(node.inputs[i]);
    }
    return arguments;
  }

  SDVariables wholeArguments(const Node& node) {
    SDVariables arguments = node.op->args();
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Variable* x = node.inputs[i];
      if (!mayNeed(node, i)) continue;
      const bool isLike =
          !readsValue(node, i) && !hasRuleOfItsOwn(node) && axes_.of(x).varies() && !madeWhole_.contains(x);
      arguments[i] = isLike ? likeJoined(part(x), axes_.of(x).axis, leaves_) : whole(x);
    }
    return arguments;
  }

  /// What has examples draws its own random numbers in each part.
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
        return give(node, {sumOf(node)}, &Images::whole);
      case Role::Mean:
        return give(node,
                    {meanOf(part(node.inputs[0]), node, attribute<bool>(node.op->attributes(), "keepDims"))},
                    &Images::whole);
      case Role::Statistics:
        return addStatistics(node);
      case Role::Whole:
        madeWhole_.insert(node.outputs.begin(), node.outputs.end());
        return give(node, copier_.outputsOn(node, wholeArguments(node)), &Images::whole);
    }
  }

  /// The whole computes its own of an output that cannot be joined. Even one with no examples may depend on a
  /// part's other sizes.
  void addToParts(const Node& node) {
    const auto varies = [&](const Variable* x) { return axes_.of(x).varies(); };
    const auto canJoin = [&](const Variable* x) { return varies(x) && axes_.of(x).isInOrder(); };
    SDVariables arguments = partArguments(node);
    if (std::ranges::any_of(node.outputs, varies)) arguments = withPartKeys(node, arguments);
    const SDVariables inPart = partCopier_.outputsOn(node, arguments);
    give(node, inPart, &Images::part);
    if (std::ranges::all_of(node.outputs, canJoin)) return;
    const SDVariables others = wholeArguments(node);
    const SDVariables inWhole =
        NodeCopier::areSame(arguments, others) ? inPart : copier_.outputsOn(node, others);
    for (std::size_t i = 0; i < inWhole.size(); ++i) {
      if (!canJoin(node.outputs[i])) images_[node.outputs[i]].whole = inWhole[i];
    }
  }

  /// How many elements of its argument, which has x's type, lie along the node's axes. Where the number of
  /// examples tells that, no rank has to wait for it.
  SDVariable countOf(In x, const Node& node) const {
    const auto axes = attribute<Axes>(node.op->attributes(), "axes");
    const SDVariable own = termCount(x, axes);
    if (mayBeRagged_) return summed(own);
    const Shape shape = axes_.of(node.inputs[0]).types[0].shape;
    std::int64_t count = 1;
    for (const int axis : axes) count *= shape[axis];
    return inType(leaves_.examples * (count / axes_.examples()), own.dataType());
  }

  SDVariable sumOf(const Node& node) {
    if (node.op->opName() == "term_count") return countOf(part(node.inputs[0]), node);
    return summed(partCopier_.outputsOn(node, partArguments(node))[0]);
  }

  SDVariable meanOf(In x, const Node& node, bool keepDims) const {
    const SDVariable total = summed(sum(x, attribute<Axes>(node.op->attributes(), "axes"), {keepDims}));
    return total / countOf(x, node);
  }

  /// In Float64, where a large mean costs no digit of Float32, and no square of one overflows. The variance
  /// has no slope in the mean.
  void addStatistics(const Node& node) {
    const DataType type = node.inputs[0]->type.dataType;
    const SDVariable x = inType(part(node.inputs[0]), DataType::Float64);
    const bool isCentred = attribute<bool>(node.op->attributes(), "centred");
    const SDVariable mean = isCentred ? meanOf(x, node, true) : scalarLike(x, 0);
    const SDVariable squares = meanOf(square(x - stopGradient(mean)), node, true);
    const SDVariable variance = abs(where(isInf(squares), std::numeric_limits<double>::quiet_NaN(), squares));
    // As a constant, epsilon shows that the root has no singular point.
    const Variable* epsilon = node.inputs[1];
    const SDVariable inverseSpread =
        rsqrt(epsilon->kind == VariableType::Constant ? variance + epsilon->value.toDouble()
                                                      : variance + inType(whole(epsilon), DataType::Float64));
    give(node,
         {{}, inType(inverseSpread, type), inType(spread(mean, variance), type), inType(variance, type)},
         &Images::whole);
    give(node, {inType((x - shared(mean)) * shared(inverseSpread), type)}, &Images::part);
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
