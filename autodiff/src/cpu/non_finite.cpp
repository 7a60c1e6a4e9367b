// An infinity that a constant brought in, as in a mask, is meant, and may be passed on. Any other is an error
// where it first shows, and so is every NaN.

#include <cmath>
#include <complex>
#include <optional>
#include <utility>

#include <fmt/ranges.h>

#include "cpu/kernels.hpp"
#include "linalg/array/array_access.hpp"
#include "linalg/array/shape_rules.hpp"
#include "linalg/array/type_set.hpp"
#include "linalg/errors/fail.hpp"

namespace dodiff::detail {
namespace {

struct Watched {
  const Variable* variable;
  TensorType type;
};

/// An element that is not finite.
struct Flaw {
  std::int64_t position;
  double value;
};

/// An element, or of a complex one the part that is not finite, if any. 0 in a type that is always finite.
double valueAt(DataType type, const void* data, std::int64_t position) {
  if (!types::differentiable.has(type)) return 0;
  return dispatch<types::differentiable>(type, [&]<class T>() -> double {
    const T element = static_cast<const T*>(data)[position];
    return std::isfinite(std::imag(element)) || std::isnan(std::real(element)) ? std::real(element)
                                                                               : std::imag(element);
  });
}

/// The first NaN, or else the first infinity at a position that is not `excused`.
template <class Excused>
std::optional<Flaw> flawIn(const TensorType& type, const void* data, const Excused& excused) {
  std::optional<Flaw> first;
  for (std::int64_t i = 0, count = data == nullptr ? 0 : type.shape.elementCount(); i < count; ++i) {
    const double value = valueAt(type.dataType, data, i);
    if (std::isnan(value)) return Flaw{i, value};
    if (std::isinf(value) && !first && !excused(i)) first = Flaw{i, value};
  }
  return first;
}

std::string textOf(const Flaw& flaw, const Watched& holder) {
  const std::string value = std::isnan(flaw.value) ? "NaN" : fmt::format("{}", flaw.value);
  if (holder.type.shape.rank() == 0) return fmt::format("\"{}\" is {}", holder.variable->name, value);
  return fmt::format("\"{}\" has {} at [{}]", holder.variable->name, value,
                     fmt::join(indexOf(flaw.position, holder.type.shape), ", "));
}

/// The error of a step in the backward pass goes on to say so.
std::string_view passOf(const Node& node) {
  return node.origin == nullptr ? "; this is in the forward pass" : "";
}

class Guard {
 public:
  Guard(const Program& program, Instruction& instruction)
      : node_(instruction.node),
        run_(std::move(instruction.kernel.run)),
        elementwise_(instruction.kernel.inPlace.empty() ? ArgSet() : instruction.kernel.inPlace[0]) {
    instruction.kernel.inPlace.clear();
    for (const ValueId id : instruction.inputs) {
      // Behind a view, it is the leaf that the user knows.
      const Value& root = program.values[program.rootOf(id)];
      inputs_.push_back(
          {root.variable != nullptr ? root.variable : node_->inputs[inputs_.size()], root.type});
    }
    // A copy makes nothing, and a body has its own guards, unless the node's results bypass it.
    if (node_ == nullptr || node_->traits.isControlFlow()) return;
    for (const ValueId id : instruction.outputs)
      outputs_.push_back({node_->outputs[outputs_.size()], program.values[id].type});
  }

  void operator()(const Buffers& buffers) const {
    const bool mayBeAnywhere = checkInputs(buffers);
    run_(buffers);
    const auto isPassedOn = [&](std::int64_t position) {
      for (std::size_t i = 0; i < inputs_.size(); ++i) {
        if (elementwise_.has(i) && std::isinf(valueAt(inputs_[i].type.dataType, buffers.inputs[i], position)))
          return true;
      }
      return mayBeAnywhere;
    };
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (const auto flaw = flawIn(outputs_[i].type, buffers.outputs[i], isPassedOn))
        fail("{}, first made by op {}{}", textOf(*flaw, outputs_[i]), node_->op->opName(), passOf(*node_));
    }
  }

 private:
  /// Throws on an input that should be finite. Returns whether another has an infinity that the op may move.
  bool checkInputs(const Buffers& buffers) const {
    bool moves = false;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const auto flaw = flawIn(inputs_[i].type, buffers.inputs[i], [](std::int64_t) { return false; });
      if (!flaw) continue;
      const Variable& input = *inputs_[i].variable;
      if (std::isnan(flaw->value) || input.kind == VariableType::PlaceHolder || isWritable(input)) {
        if (node_ == nullptr) fail("{}, and is an output or an update's value", textOf(*flaw, inputs_[i]));
        fail("{} before op {} reads it{}", textOf(*flaw, inputs_[i]), node_->op->opName(), passOf(*node_));
      }
      moves = moves || !elementwise_.has(i);
    }
    return moves;
  }

  const Node* node_;
  std::function<void(const Buffers&)> run_;
  ArgSet elementwise_;  // the inputs that the kernel could have overwritten, and now must not
  std::vector<Watched> inputs_;
  std::vector<Watched> outputs_;
};

}  // namespace

void guardAgainstNonFinite(Program& program) {
  for (Instruction& instruction : program.instructions) {
    instruction.kernel.run = Guard(program, instruction);
    instruction.kernel.canFail = true;
  }
}

}  // namespace dodiff::detail
