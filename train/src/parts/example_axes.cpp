#include "parts/example_axes.hpp"

#include <algorithm>

#include "autodiff/attributes.hpp"
#include "autodiff/fingerprint.hpp"
#include "autodiff/gradient_rows.hpp"
#include "autodiff/listed_variables.hpp"
#include "autodiff/nesting.hpp"
#include "autodiff/users_ops.hpp"
#include "linalg/errors/error_context.hpp"
#include "parts/op_reach.hpp"

namespace dodiff::detail::parts {
namespace {

constexpr const char* anySize = "With a cluster or accumulate, the model must take any number of examples";

int exampleAxisOf(const Shape& usual, const Shape& doubled, std::int64_t examples) {
  if (usual.rank() != doubled.rank()) return Layout::tangled;
  int found = Layout::none;
  for (int axis = 0; axis < usual.rank(); ++axis) {
    if (usual[axis] == doubled[axis]) continue;
    if (found != Layout::none || doubled[axis] != 2 * usual[axis] || usual[axis] % examples != 0)
      return Layout::tangled;
    found = axis;
  }
  return found;
}

bool isTangled(const Layout& layout) { return layout.axis == Layout::tangled; }

VariableList listedIn(const Node& holder, const std::string& name) {
  return variablesAttribute(holder.op->attributes(), name, holder.op->outputVariable());
}

Region bodyOf(const Node& holder) {
  Region body;
  for (const auto& [name, attribute] : holder.op->attributes()) {
    if (!listsVariables(name)) continue;
    const VariableList listed = listedIn(holder, name);
    if (name == "parameters") {
      body.parameters.insert(listed.begin(), listed.end());
    } else {
      body.results.insert(body.results.end(), listed.begin(), listed.end());
    }
  }
  return body;
}

/// Whether it is a random op, or has one in its body.
bool mayDraw(const Node& node) {
  if (!node.traits.holdsRegion) return drawsNumbers(node);
  requireStackForBody();
  return std::ranges::any_of(nodesOf(bodyOf(node), readsValue),
                             [](const Node* each) { return mayDraw(*each); });
}

}  // namespace

void ExampleAxes::addData(const Variable* placeHolder, const NDArray& part) {
  const auto& [dataType, declared] = placeHolder->type;
  if (declared.rank() != 0 && declared[0] != unknownSize)
    fail("placeholder \"{}\" has shape {}. {}, so its first size must be -1", placeHolder->name, declared,
         anySize);
  if (dataType != part.dataType() || !mayEqual(declared, part.shape())) {
    fail("placeholder \"{}\" takes {} {}, but is fed {} {}", placeHolder->name, dataType, declared,
         part.dataType(), part.shape());
  }
  const auto typeFor = [&](std::int64_t examples) {
    return TensorType{part.dataType(), withSize(part.shape(), 0, examples)};
  };
  set(placeHolder, {{typeFor(examples_), typeFor(2 * examples_)}, 0});
}

Layout ExampleAxes::of(const Variable* variable) const {
  const auto found = layouts_.find(variable);
  return found != layouts_.end() ? found->second : Layout{{variable->type, variable->type}};
}

Role ExampleAxes::add(const Node& node) {
  Layouts inputs;
  for (const Variable* input : node.inputs) inputs.push_back(of(input));
  Layouts outputs = outputsOf(node, inputs);
  const Role role = roleOf(node, inputs, outputs);
  if (role == Role::NoExamples && mayDraw(node)) drawsForAll_ = true;
  if (role == Role::EachExample && drawsNumbers(node)) drawing_.insert(&node);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    set(node.outputs[i], role == Role::Whole ? Layout{outputs[i].types, outputs[i].axis} : outputs[i]);
  return role;
}

Layouts ExampleAxes::outputsOf(const Node& node, const Layouts& inputs) const {
  const bool varies = std::ranges::any_of(inputs, &Layout::varies);
  const auto typesFor = [&](std::size_t batch) {
    std::vector<TensorType> given;
    for (const Layout& input : inputs) given.push_back(input.types.at(batch));
    try {
      return node.op->calculateOutputTypes(given);
    } catch (const Error& error) {
      if (!varies) throw;
      fail("{}; that is for a batch of {}. {}", error.what(), examples_ << batch, anySize);
    }
  };
  return located(
      node.site,
      [&] {
        const std::vector<TensorType> usual = typesFor(0);
        const std::vector<TensorType> doubled = varies ? typesFor(1) : usual;
        Layouts outputs;
        for (std::size_t i = 0; i < node.outputs.size(); ++i) {
          outputs.push_back(
              {{usual.at(i), doubled.at(i)}, exampleAxisOf(usual[i].shape, doubled[i].shape, examples_)});
        }
        return outputs;
      },
      Inner::Keep);
}

Role ExampleAxes::roleOf(const Node& node, const Layouts& inputs, Layouts& outputs) {
  // A user's rule need not be linear, so it must see the gradient of all the examples.
  if (std::ranges::none_of(inputs, &Layout::varies))
    return hasUsersRule(node) ? Role::Whole : Role::NoExamples;
  if (std::ranges::any_of(inputs, isTangled) || std::ranges::any_of(outputs, isTangled)) return Role::Whole;
  if (!node.traits.holdsRegion && !node.traits.isCustomGradient())
    return isUsers(node) ? Role::Whole : roleOfBuiltIn(node, inputs, outputs, examples_);
  if (!std::ranges::all_of(inputs, &Layout::canJoin)) return Role::Whole;
  // A trial passes on values that were computed outside it.
  const bool passesOn = node.traits.isCustomGradient() || node.op->opName() == "trial";
  if (passesOn && !std::ranges::all_of(outputs, &Layout::varies)) return Role::Whole;
  if (node.traits.isCustomGradient() || node.traits.isControlFlow())
    return suitsParts(node, inputs) ? Role::EachExample : Role::Whole;
  return passesOn ? Role::EachExample : Role::Whole;
}

bool ExampleAxes::suitsParts(const Node& holder, Layouts inputs) {
  const Attributes attributes = holder.op->attributes();
  for (Layout& input : inputs) input.order = {};
  if (holder.traits.isCustomGradient()) {
    // Its rule takes the gradient, the result, and the last arguments.
    const auto others = std::ssize(listedIn(holder, "parameters")) - 2;
    Layouts parameters(2, inputs.front());
    parameters.insert(parameters.end(), inputs.end() - others, inputs.end());
    return bodySuitsParts(holder, parameters);
  }
  if (holder.op->opName() != "scan") return bodySuitsParts(holder, inputs);

  const int carries = attribute<int>(attributes, "carries");
  const auto sequences = std::span(inputs).subspan(carries, attribute<int>(attributes, "sequences"));
  if (const auto stepped = std::ranges::count(sequences, 0, &Layout::axis); stepped != 0) {
    // Each step is of one example, as in the loops of vmap.
    return carries == 0 && std::ranges::count_if(inputs, &Layout::varies) == stepped;
  }
  for (Layout& sequence : sequences) {
    for (TensorType& type : sequence.types) type.shape = subShape(type.shape, 1, type.shape.rank());
    if (sequence.varies()) --sequence.axis;
  }
  return bodySuitsParts(holder, inputs);
}

bool ExampleAxes::bodySuitsParts(const Node& holder, const Layouts& parameters) {
  requireStackForBody();
  ExampleAxes inside(examples_);
  const Region body = bodyOf(holder);
  const VariableList listed = listedIn(holder, "parameters");
  for (std::size_t i = 0; i < listed.size(); ++i) inside.set(listed[i], parameters[i]);
  // A rule may end in a sum over the examples, as the gradient of a weight does. Any other gradient that has
  // no examples would be counted once for each part.
  const bool isRule = holder.traits.isCustomGradient();
  VariableSet sums;
  for (const Node* node : nodesOf(body, mayNeed)) {
    ArgSet summands;
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      if (readsValue(*node, i) && sums.contains(node->inputs[i])) summands.add(i);
    }
    const Role role = inside.add(*node);
    const bool givesSum = summands.empty() ? isRule && role == Role::Sum
                                           : role == Role::NoExamples && isLinearIn(*node, summands);
    if (givesSum) {
      sums.insert(node->outputs[0]);
    } else if (!summands.empty() || (role != Role::NoExamples && role != Role::EachExample)) {
      return false;
    }
  }
  // A body has one key, which is either the part's or the whole's.
  if (!inside.drawing_.empty() && inside.drawsForAll_) return false;
  if (!inside.drawing_.empty()) drawing_.insert(&holder);
  drawsForAll_ = drawsForAll_ || inside.drawsForAll_;
  return std::ranges::all_of(body.results, [&](const Variable* result) {
    const Layout layout = inside.of(result);
    return layout.canJoin() &&
           (!isRule || layout.varies() || sums.contains(result) || isZeros(Access::handle(*result)));
  });
}

}  // namespace dodiff::detail::parts
