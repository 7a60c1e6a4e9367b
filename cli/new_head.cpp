#include "new_head.hpp"

#include <algorithm>

#include "autodiff/attributes.hpp"
#include "autodiff/region.hpp"
#include "io/saved_model.hpp"
#include "logits.hpp"

namespace dodiff::cli {
namespace {

using namespace detail;

/// A var, and its axis along which a layer's units lie.
struct Weight {
  const Variable* var;
  int axis;
};

/// The var that x is, if only rearranged.
std::optional<Weight> weightBehind(const Variable* x, std::optional<int> axis) {
  for (; axis && x->creator != nullptr; x = x->creator->inputs[0]) {
    const DifferentialFunction& op = *x->creator->op;
    const Shape& before = x->creator->inputs[0]->type.shape;
    if (op.opName() == "permute") {
      axis = normalizeAxis(attribute<Axes>(op.attributes(), "order")[*axis], before.rank());
    } else {
      const bool keeps =
          onlyRearranges(op.opName()) || op.opName() == "cast" || op.opName() == "require_shape";
      axis = keeps ? sameAxis(x->type.shape, *axis, before) : std::nullopt;
    }
  }
  return axis && x->kind == VariableType::Variable ? std::optional(Weight{x, *axis}) : std::nullopt;
}

/// With its longest axis as that of the units.
std::optional<Weight> weightBehind(const Variable* x) {
  const Shape& shape = x->type.shape;
  return shape.rank() == 0 ? std::nullopt : weightBehind(x, std::ranges::max_element(shape) - shape.begin());
}

/// The axis of units in the second argument of a dense layer or a convolution.
std::optional<int> unitAxisOf(const Node& node) {
  const std::string_view op = node.op->opName();
  if (op != "matmul" && op != "conv2d" && op != "conv2d_transpose") return std::nullopt;
  const bool isTransposed =
      op == "matmul" ? attribute<bool>(node.op->attributes(), "adjointB") : op != "conv2d";
  const int axis = node.inputs[1]->type.shape.rank() - (isTransposed ? 2 : 1);
  return axis < 0 ? std::nullopt : std::optional(axis);
}

/// The last layers on the ways to an output. There may be several, whose results are added.
class Head {
 public:
  explicit Head(const Variable& output) : output_(output) {
    for (const Node* node : nodesOf({{&output}}, follows)) take(*node);
    if (matrices_.empty()) refuse("there is none");
    for (const Node* node : nodesOf({features_}, readsValue)) {
      for (const Weight& matrix : matrices_) {
        if (std::ranges::count(node->inputs, matrix.var) != 0)
          refuse(fmt::format("an earlier layer shares its weight {:?}", matrix.var->name));
      }
    }
  }

  std::int64_t units() const { return matrices_[0].var->type.shape[matrices_[0].axis]; }

  Names weightNames() const {
    Names names;
    for (const Weight& matrix : matrices_) names.push_back(matrix.var->name);
    return names;
  }

  /// States that are named after a var, as an updater's are, start anew with it.
  Arrays valuesFor(std::int64_t units, std::uint64_t seed) const {
    Arrays values;
    const auto renew = [&](const Weight& weight, const Initializer& initializer) {
      const auto& [type, old] = weight.var->type;
      const Shape shape = withSize(old, weight.axis, units);
      values[weight.var->name] =
          initializer({shape.elementCount() / units, units}, type, seed++).reshape(shape);
      for (const auto& state : output_.graph->variables()) {
        if (state->kind == VariableType::State && state->name.starts_with(weight.var->name + '/'))
          values[state->name] =
              NDArray::zeros(state->type.shape == old ? shape : state->type.shape, state->type.dataType);
      }
    };
    for (const Weight& matrix : matrices_) renew(matrix, initializers::xavierUniform());
    for (const Weight& bias : biases_) renew(bias, initializers::constant(0));
    return values;
  }

  /// For the reshapes that spell out the number of units.
  std::map<std::string, Attributes> attributesFor(std::int64_t others) const {
    std::map<std::string, Attributes> changed;
    for (const Node* node : reshapes_) {
      if (node->op->opName() == "reshape") {
        auto sizes = attribute<std::vector<std::int64_t>>(node->op->attributes(), "shape");
        if (const auto size = std::find(sizes.rbegin(), sizes.rend(), units()); size != sizes.rend())
          *size = others;
        changed[node->outputs[0]->name] = {{"shape", sizes}};
      } else if (const Node* like = node->inputs[1]->creator;
                 like != nullptr && like->op->opName() == "computed_sizes") {
        std::string formula = ' ' + attribute<std::string>(like->op->attributes(), "formula") + ' ';
        const std::string old = fmt::format(" {} ", units());
        if (const std::size_t at = formula.rfind(old); at != std::string::npos)
          formula.replace(at, old.size(), fmt::format(" {} ", others));
        changed[like->outputs[0]->name] = {{"formula", formula.substr(1, formula.size() - 2)}};
      }
    }
    return changed;
  }

  [[noreturn]] void refuse(const std::string& reason) const {
    fail("--new-head replaces the last dense layer or convolution before {:?}, but {}", output_.name, reason);
  }

 private:
  static bool follows(const Node& node, std::size_t argument) {
    return readsValue(node, argument) && (!matrixOf(node) || argument == 1);
  }

  static std::optional<Weight> matrixOf(const Node& node) {
    const std::optional<int> axis = unitAxisOf(node);
    return axis ? weightBehind(node.inputs[1], axis) : std::nullopt;
  }

  /// The nodes come in the order in which they run.
  void take(const Node& node) {
    if (node.op->opName() == "reshape" || node.op->opName() == "reshape_like") reshapes_.push_back(&node);
    if (const std::optional<Weight> matrix = matrixOf(node)) {
      matrices_.push_back(*matrix);
      features_.push_back(node.inputs[0]);
      return;
    }
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Variable* input = node.inputs[i];
      const Shape& shape = input->type.shape;
      if (!readsValue(node, i) || shape.rank() == 0) continue;
      if (input->kind == VariableType::PlaceHolder)
        refuse(fmt::format("the input {:?} reaches it by a way that has none", input->name));
      const std::optional<Weight> weight = weightBehind(input);
      if (weight && (node.traits.adds || node.op->opName() == "biasadd")) {
        biases_.push_back(*weight);
      } else if (weight && shape.elementCount() != 1 && !weightBehind(node.outputs[0])) {
        refuse(fmt::format("another kind of layer comes later, with the weight {:?}", weight->var->name));
      }
    }
  }

  const Variable& output_;
  std::vector<Weight> matrices_, biases_;
  VariableList features_;  // that those layers read
  std::vector<const Node*> reshapes_;
};

}  // namespace

NewHead withNewHead(const SameDiff& model, const std::string& output, std::int64_t units,
                    std::uint64_t seed) {
  const Head head(Access::graph(model).named(output));
  const Arrays values = head.valuesFor(units, seed);
  NewHead changed{{}, head.weightNames()};
  try {
    changed.model = rebuiltWith(model, values, head.attributesFor(units));
  } catch (const Error& error) {
    head.refuse(fmt::format("the rest of the model does not take {} units: {}", units, error.what()));
  }
  const Shape shape = changed.model.getVariable(output).shape();
  if (units != head.units() && shape == model.getVariable(output).shape() &&
      isKnown(subShape(shape, 1, shape.rank())))
    head.refuse(fmt::format("the ops after it would still give that the shape {}", shape));
  return changed;
}

}  // namespace dodiff::cli
