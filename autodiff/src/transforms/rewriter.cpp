// Substitution without capture, as in the lambda calculus. With z in place of x:
//
//   t = sin(x)                              t' = sin(z)
//   u = exp(w)                              (shared)
//   y = scan(t; x, u) { c -> c * x + u }    y' = scan(t'; z, u) { c -> c * p + u }
//
// A body takes z through a new parameter p. It could not take z as itself, which may be one of its parameters
// already.

#include "autodiff/rewriter.hpp"

#include <algorithm>
#include <iterator>

#include "dodiff/autodiff/primitives.hpp"

#include "autodiff/fingerprint.hpp"
#include "autodiff/nesting.hpp"
#include "autodiff/premise.hpp"
#include "autodiff/rebound_op.hpp"
#include "graph/body.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

/// The rewriting of the graph, or of one body.
class Scope {
 public:
  Scope(Graph& graph, std::shared_ptr<const Replacements> replacements)
      : graph_(graph),
        replacements_(std::move(replacements)),
        mayBeInBodies_(
            std::ranges::any_of(*replacements_, [](const auto& each) { return mayBeInBody(*each.first); })),
        images_(*replacements_) {}

  /// That of a body, which sees only its parameters.
  explicit Scope(Scope* outer)
      : graph_(outer->graph_),
        replacements_(outer->replacements_),
        mayBeInBodies_(outer->mayBeInBodies_),
        outer_(outer) {
    requireStackForBody();
  }

  VariableList rewritten(const VariableList& results) {
    const auto ends = [&](const Variable* variable) {
      return images_.contains(variable) || replacements_->contains(variable);
    };
    Region region{results};
    std::erase_if(region.results, ends);
    for (const Node* node :
         nodesOf(region, [&](const Node& each, std::size_t i) { return !ends(each.inputs[i]); }))
      visit(*node);
    return imagesOf(results);
  }

 private:
  const Variable* imageOf(const Variable* variable) {
    if (const auto found = images_.find(variable); found != images_.end()) return found->second;
    if (!replacements_->contains(variable) || replacements_->at(variable) == variable) return variable;
    // It is made inside this body. A scan may store it for its gradient, and so needs a node that gives it.
    return images_[variable] =
               &graph_.member(identityOf(Access::handle(*taken(replacements_->at(variable)))));
  }

  VariableList imagesOf(VariableList variables) {
    for (const Variable*& variable : variables) variable = imageOf(variable);
    return variables;
  }

  /// A replacement, as this scope can read it. What follows from the state of this loop is computed here, and
  /// the rest is handed down through the bodies around it.
  const Variable* taken(const Variable* variable) {
    if (outer_ == nullptr) return variable;
    VariableSet inside = own_;
    VariableList needed;
    for (const Node* node : nodesOf({{variable}, own_}, everyEdge)) {
      if (std::ranges::none_of(node->inputs, [&](const Variable* input) { return inside.contains(input); }))
        continue;
      std::ranges::copy_if(node->inputs, std::back_inserter(needed),
                           [&](const Variable* input) { return !inside.contains(input); });
      inside.insert(node->outputs.begin(), node->outputs.end());
    }
    if (!inside.contains(variable)) return passedIn(variable);
    Replacements parameters;
    for (const Variable* each : needed) {
      if (!parameters.contains(each)) parameters.emplace(each, passedIn(each));
    }
    return rewrite({variable}, std::move(parameters)).front();
  }

  const Variable* passedIn(const Variable* variable) {
    const SDVariable argument = Access::handle(*outer_->taken(variable));
    return added_.emplace_back(Passed{graph_.addParameter(variable->type), argument}).parameter;
  }

  void visit(const Node& node) {
    const VariableList inputs = imagesOf(node.inputs);
    const bool hasBody = node.traits.holdsRegion || node.traits.isCustomGradient();
    if (!hasBody && std::ranges::equal(inputs, node.inputs)) return;
    requireUnpinned(node, [&](const Variable* each) { return replacements_->contains(each); });

    const std::size_t firstOfBody = graph_.nodeCount();
    SDVariables arguments = handlesOf(inputs);
    Attributes attributes = node.op->attributes();
    const bool hasNewBody = hasBody && rewriteBody(node, arguments, attributes);
    if (!hasNewBody && std::ranges::equal(inputs, node.inputs)) return;

    if (node.origin != nullptr) requireSameSingularities(node);
    const Node& copy = add(node, arguments, attributes);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (!replacements_->contains(node.outputs[i])) images_.emplace(node.outputs[i], copy.outputs[i]);
    }
    // A custom gradient's rule comes before the node that it belongs to.
    for (const auto& inside : std::span(graph_.nodes()).subspan(firstOfBody)) {
      if (inside->origin == &node) inside->origin = &copy;
    }
  }

  /// The copy keeps the line that made the node and, in a gradient, the op whose rule it is a part of.
  const Node& add(const Node& node, const SDVariables& arguments, const Attributes& attributes) {
    const bool isOfRule = node.origin != nullptr && node.origin->id < node.id;
    const Temporarily origin(graph_.scope().origin, isOfRule ? copyOf(node.origin) : graph_.scope().origin);

    Node& copy = graph_.addNode(reboundOp(*node.op, arguments, attributes, replacements_));
    copy.site = node.site;
    if (node.origin != nullptr) copy.origin = copyOf(node.origin);
    return *(copies_[&node] = &copy);
  }

  const Node* copyOf(const Node* node) const {
    if (const auto found = copies_.find(node); found != copies_.end()) return found->second;
    return outer_ == nullptr ? node : outer_->copyOf(node);
  }

  /// The sweep guards a gradient only at the singular points that its ops could reach. If a replacement
  /// brings one within reach, the gradient's copy could be 0 where it must be NaN.
  void requireSameSingularities(const Node& ruleNode) const {
    const Node& forward = forwardNodeOf(ruleNode);
    if (forward.traits.singularity.order != 0 || !forward.traits.builtIn) return;
    int order = copyOf(&forward)->traits.singularity.order;
    if (copyOf(&forward) == &forward && !forward.traits.holdsRegion) {
      VariableList inputs = forward.inputs;
      for (const Variable*& input : inputs) input = images_.contains(input) ? images_.at(input) : input;
      if (const auto op = Access::remade(*forward.op, handlesOf(inputs), forward.op->attributes()))
        order = Access::traits(*op).singularity.order;
    }
    int rules = 0;
    for (const Node* link = ruleNode.origin; link != nullptr; link = link->origin) ++rules;
    if (order == 0 || order > rules) return;
    fail(
        "the gradient through op {}, which made \"{}\", counts on its not meeting a singular point, which a "
        "replacement could bring; substitute first, and then take the gradient",
        forward.op->opName(), forward.outputs.front()->name);
  }

  /// Gives the attributes the new body, and adds what that takes to the arguments. Returns whether it is
  /// another.
  bool rewriteBody(const Node& node, SDVariables& arguments, Attributes& attributes) {
    const auto listed = [&](const std::string& name) {
      return variablesAttribute(attributes, name, arguments[0]);
    };
    VariableList parameters = listed("parameters");
    // A region's parameters stand for its first arguments. Those of a custom gradient stand for its last, but
    // for two.
    const bool isCustom = node.traits.isCustomGradient();
    const std::size_t end = isCustom ? arguments.size() : parameters.size();
    Scope body(this);
    bool mayChange = mayBeInBodies_;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const Variable* parameter = body.images_[parameters[i]] = parameters[i];
      const std::size_t place = end + i - parameters.size();
      if (parameter->kind == VariableType::Parameter &&
          ((isCustom && i < 2) || parameter != node.inputs[place])) {
        body.own(parameter, node);
      } else if (node.origin == nullptr && &graph_.member(arguments[place]) != node.inputs[place]) {
        // Ops look back at what they capture, as sqrt does to see that it cannot be 0. So the model's own
        // bodies are built again on what has changed. Those of a gradient are shared, since a trial knows its
        // parameters' makers.
        parameters[i] = body.images_[parameter] = graph_.addParameter(parameter->type);
        mayChange = true;
      }
    }
    if (!mayChange) return false;

    for (auto& [name, attribute] : attributes) {
      if (listsVariables(name) && name != "parameters")
        attribute = variablesAttribute(body.rewritten(listed(name)));
    }
    attributes["parameters"] = variablesAttribute(joined(parameters, parametersOf(body.added_)));
    const SDVariables more = argumentsOf(body.added_);
    arguments.insert(arguments.begin() + static_cast<std::ptrdiff_t>(end), more.begin(), more.end());
    return attributes != node.op->attributes();
  }

  void own(const Variable* parameter, const Node& holder) {
    if (holder.origin == nullptr && replacements_->contains(parameter)) {
      fail("\"{}\" is what \"{}\" hands to its body; replace what it is given, or what the body makes of it",
           parameter->name, holder.outputs.front()->name);
    }
    own_.insert(parameter);
  }

  /// A body captures the other leaves, wherever they were made.
  static bool mayBeInBody(const Variable& variable) {
    return variable.creator != nullptr || variable.kind == VariableType::Constant;
  }

  Graph& graph_;
  std::shared_ptr<const Replacements> replacements_;
  bool mayBeInBodies_;
  Scope* outer_ = nullptr;
  VariableSet own_;      // the parameters that have no value outside
  Replacements images_;  // of the parameters, and of the variables that have been copied
  std::unordered_map<const Node*, const Node*> copies_;
  PassedList added_;  // for the replacements of variables that the body makes itself
};

}  // namespace

VariableList rewrite(const VariableList& results, Replacements replacements) {
  if (results.empty()) return {};
  return Scope(*results.front()->graph, std::make_shared<const Replacements>(std::move(replacements)))
      .rewritten(results);
}

}  // namespace dodiff::detail
