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

/// The var that x is, if only with its axes permuted, or with others of size 1.
std::optional<Weight> weightBehind(const Variable* x, int axis) {
  for (; x->creator != nullptr; x = x->creator->inputs[0]) {
    const DifferentialFunction& op = *x->creator->op;
    const Shape& before = x->creator->inputs[0]->type.shape;
    const std::int64_t units = x->type.shape[axis];
    if (op.opName() == "permute") {
      axis = normalizeAxis(attribute<Axes>(op.attributes(), "order")[axis], before.rank());
    } else if (onlyRearranges(op.opName()) && before.elementCount() == units && before.rank() != 0) {
      axis = static_cast<int>(std::ranges::find(before, units) - before.begin());
    } else if (op.opName() != "identity" && op.opName() != "cast" && op.opName() != "require_shape") {
      return std::nullopt;
    }
  }
  return x->kind == VariableType::Variable && axis < x->type.shape.rank() ? std::optional(Weight{x, axis})
                                                                          : std::nullopt;
}

/// A dense layer or a convolution, and what lies between it and the output.
class Head {
 public:
  explicit Head(const Variable& output) : output_(output) {
    const Variable* x = &output;
    while (x->creator != nullptr && !takeAsLayer(*x->creator)) x = passThrough(*x->creator);
    if (!matrix_) refuse("there is none");
    for (const Node* node : nodesOf({{x->creator->inputs[0]}}, readsValue)) {
      if (std::ranges::count(node->inputs, matrix_->var) != 0)
        refuse(fmt::format("an earlier layer shares its weight {:?}", matrix_->var->name));
    }
  }

  /// The updaters' states, which are named after their vars, start anew too.
  Arrays valuesFor(std::int64_t units, std::uint64_t seed) const {
    Arrays values;
    for (const Weight& weight : weights()) {
      const auto& [type, old] = weight.var->type;
      const Shape shape = withSize(old, weight.axis, units);
      for (const auto& state : output_.graph->variables()) {
        if (state->kind == VariableType::State && state->name.starts_with(weight.var->name + '/'))
          values[state->name] =
              NDArray::zeros(state->type.shape == old ? shape : state->type.shape, state->type.dataType);
      }
      values[weight.var->name] =
          weight.var == matrix_.value().var
              ? initializers::xavierUniform()({shape.elementCount() / units, units}, type, seed)
                    .reshape(shape)
              : NDArray::zeros(shape, type);
    }
    return values;
  }

  /// For the reshapes that spell out the number of units.
  std::map<std::string, Attributes> attributesFor(std::int64_t units) const {
    const std::int64_t old = matrix_.value().var->type.shape[matrix_.value().axis];
    std::map<std::string, Attributes> changed;
    for (const Node* node : reshapes_) {
      auto sizes = attribute<std::vector<std::int64_t>>(node->op->attributes(), "shape");
      const auto size = std::find(sizes.rbegin(), sizes.rend(), old);
      if (size != sizes.rend()) *size = units;
      changed[node->outputs[0]->name] = {{"shape", sizes}};
    }
    return changed;
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const {
    fail("--new-head replaces the dense layer or the convolution that gives {:?}, but {}", output_.name,
         reason);
  }

  std::vector<Weight> weights() const {
    std::vector<Weight> all = biases_;
    all.push_back(matrix_.value());
    return all;
  }

  bool takeAsLayer(const Node& node) {
    if (node.op->opName() != "matmul" && node.op->opName() != "conv2d") return false;
    const int rank = node.inputs[1]->type.shape.rank();
    const bool isTransposed =
        node.op->opName() == "matmul" && attribute<bool>(node.op->attributes(), "adjointB");
    if (rank >= 2) matrix_ = weightBehind(node.inputs[1], rank - (isTransposed ? 2 : 1));
    if (!matrix_) refuse(fmt::format("the weight of the last, {:?}, is no plain var", node.inputs[1]->name));
    return true;
  }

  /// Returns the argument that comes from the layer.
  const Variable* passThrough(const Node& node) {
    if (node.op->opName() == "reshape") reshapes_.push_back(&node);
    const Variable* onward = nullptr;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Variable* input = node.inputs[i];
      const Shape& shape = input->type.shape;
      if (!readsValue(node, i) || (shape.rank() == 0 && i != 0)) continue;
      const int axis = static_cast<int>(std::ranges::max_element(shape) - shape.begin());
      const bool mayBeBias = (node.traits.adds || node.op->opName() == "biasadd") && shape.rank() != 0;
      if (const auto bias = mayBeBias ? weightBehind(input, axis) : std::nullopt) {
        biases_.push_back(*bias);
        for (const Node* each = input->creator; each != nullptr; each = each->inputs[0]->creator) {
          if (each->op->opName() == "reshape") reshapes_.push_back(each);
        }
      } else if (shape.rank() != 0 && std::exchange(onward, input) != nullptr) {
        refuse(fmt::format("op {}, which makes {:?}, comes after any such", node.op->opName(),
                           node.outputs[0]->name));
      }
    }
    if (onward == nullptr) refuse("there is none");
    return onward;
  }

  const Variable& output_;
  std::optional<Weight> matrix_;
  std::vector<Weight> biases_;
  std::vector<const Node*> reshapes_;
};

}  // namespace

SameDiff withNewHead(const SameDiff& model, const std::string& output, std::int64_t units,
                     std::uint64_t seed) {
  const Head head(Access::graph(model).named(output));
  try {
    return rebuiltWith(model, head.valuesFor(units, seed), head.attributesFor(units));
  } catch (const Error& error) {
    fail("--new-head: the rest of the model does not take {} units: {}", units, error.what());
  }
}

}  // namespace dodiff::cli
