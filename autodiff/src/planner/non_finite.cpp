// An infinity that a constant brought in, as in a mask, is meant, and may be passed on. Any other is an error
// where it first shows, and so is every NaN.

#include <cmath>
#include <complex>
#include <optional>

#include <fmt/ranges.h>

#include "linalg/array_access.hpp"
#include "linalg/fail.hpp"
#include "linalg/shapes.hpp"
#include "linalg/type_set.hpp"
#include "planner/passes.hpp"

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

/// The first NaN, or else the first infinity.
std::optional<Flaw> flawIn(const TensorType& type, const void* data) {
  if (!types::differentiable.has(type.dataType) || data == nullptr) return std::nullopt;
  return dispatch<types::differentiable>(type.dataType, [&]<class T>() {
    std::optional<Flaw> first;
    for (std::int64_t i = 0, count = type.shape.elementCount(); i < count; ++i) {
      const T element = static_cast<const T*>(data)[i];
      for (const double part : {std::real(element), std::imag(element)}) {
        if (std::isnan(part)) return std::optional(Flaw{i, part});
        if (std::isinf(part) && !first) first = Flaw{i, part};
      }
    }
    return first;
  });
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
      : node_(*instruction.node), run_(std::move(instruction.kernel.run)) {
    for (const ValueId id : instruction.inputs) {
      // Behind a view, it is the leaf that the user knows.
      const Value& root = program.values[program.rootOf(id)];
      inputs_.push_back({root.variable != nullptr ? root.variable : node_.inputs[inputs_.size()], root.type});
    }
    for (const ValueId id : instruction.outputs)
      outputs_.push_back({node_.outputs[outputs_.size()], program.values[id].type});
  }

  void operator()(const Buffers& buffers) const {
    bool tookInfinity = false;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const auto flaw = flawIn(inputs_[i].type, buffers.inputs[i]);
      const Variable& input = *inputs_[i].variable;
      if (flaw && (std::isnan(flaw->value) || input.kind == VariableType::PlaceHolder || isWritable(input)))
        fail("{} before op {} reads it{}", textOf(*flaw, inputs_[i]), node_.op->opName(), passOf(node_));
      tookInfinity = tookInfinity || flaw;
    }
    run_(buffers);
    for (std::size_t i = 0; i < outputs_.size() && !node_.traits.holdsRegion; ++i) {
      const auto flaw = flawIn(outputs_[i].type, buffers.outputs[i]);
      if (flaw && (std::isnan(flaw->value) || !tookInfinity))
        fail("{}, first made by op {}{}", textOf(*flaw, outputs_[i]), node_.op->opName(), passOf(node_));
    }
  }

 private:
  const Node& node_;
  std::function<void(const Buffers&)> run_;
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
