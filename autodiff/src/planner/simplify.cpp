// A copy (a broadcast, a slice, a permutation) only moves elements. Once nothing reads it, it is dead code.

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "linalg/matrix_product.hpp"
#include "linalg/tile_spec.hpp"
#include "linalg/type_set.hpp"
#include "planner/passes.hpp"

namespace dodiff::detail {
namespace {

/// Runs this long are read about as quickly as an array of their own.
constexpr std::int64_t longRun = 16;

struct Copy {
  ValueId source;
  Walk walk;
};

class Simplifier {
 public:
  explicit Simplifier(Program& program) : program_(program) {}

  void visit(Instruction& instruction) {
    if (instruction.kernel.product) flipTransposes(instruction, *instruction.kernel.product);
    if (!instruction.kernel.tiles) return;
    for (TileSpec::Term& term : instruction.kernel.tiles->terms) {
      if (auto* read = std::get_if<TileSpec::Read>(&term.rule)) readThrough(instruction, *read);
    }
    for (std::size_t output = 0; output < instruction.outputs.size(); ++output)
      noteIfCopy(instruction, output);
    if (!instruction.kernel.run || instruction.inputs.size() > 1) keepReadInputs(instruction);
  }

 private:
  const Copy* copyBehind(ValueId id) const {
    const auto found = copies_.find(program_.rootOf(id));
    return found == copies_.end() ? nullptr : &found->second;
  }

  std::int64_t countOf(ValueId id) const { return program_.values[id].type.shape.elementCount(); }

  void readThrough(Instruction& instruction, TileSpec::Read& read) const {
    const ValueId id = instruction.inputs[read.input];
    const Copy* copy = copyBehind(id);
    if (copy == nullptr) return;
    const Walk& walk = copy->walk;
    if (walk.staysPut()) {
      read.walk = {Shape{read.walk.count()}, {walk.offset, {0}}};
    } else if (walk.isContiguous()) {
      read.walk.offset += walk.offset;
    } else if (read.walk.isStraight() && read.walk.count() == countOf(id) &&
               (walk.stride() == 1 ? walk.repeats() || walk.runs.run.size >= longRun : walk.stride() == 0)) {
      read.walk = walk;
    } else {
      return;
    }
    read.input = instruction.inputs.size();
    instruction.inputs.push_back(copy->source);
    instruction.kernel.run = {};
  }

  void noteIfCopy(const Instruction& instruction, std::size_t output) {
    const TileSpec& spec = *instruction.kernel.tiles;
    const std::optional<std::size_t> term = spec.termStoredIn(output);
    const auto* read = term ? std::get_if<TileSpec::Read>(&spec.terms[*term].rule) : nullptr;
    const ValueId id = instruction.outputs[output];
    if (read == nullptr || program_.rootOf(id) != id) return;
    const ValueId source = instruction.inputs[read->input];
    if (read->walk.isStraight() && countOf(source) == countOf(id)) {
      program_.values[id].root = program_.rootOf(source);
    } else {
      copies_.emplace(id, Copy{source, read->walk});
    }
  }

  /// Inputs that are no longer read would keep their instructions alive.
  static void keepReadInputs(Instruction& instruction) {
    std::vector<ValueId> kept;
    for (TileSpec::Term& term : instruction.kernel.tiles->terms) {
      auto* read = std::get_if<TileSpec::Read>(&term.rule);
      if (read == nullptr) continue;
      const auto place = std::ranges::find(kept, instruction.inputs[read->input]) - kept.begin();
      if (place == std::ssize(kept)) kept.push_back(instruction.inputs[read->input]);
      if (std::exchange(read->input, place) != static_cast<std::size_t>(place)) instruction.kernel.run = {};
    }
    instruction.inputs = std::move(kept);
  }

  void flipTransposes(Instruction& instruction, ProductSpec& spec) const {
    if (types::complex.has(spec.type)) return;  // their adjoint conjugates
    flipIfTransposed(instruction.inputs[0], spec.a, spec.adjointA);
    flipIfTransposed(instruction.inputs[1], spec.b, spec.adjointB);
  }

  void flipIfTransposed(ValueId& input, Shape& shape, bool& adjoint) const {
    const Copy* copy = copyBehind(input);
    if (copy == nullptr) return;
    const int last = shape.rank() - 1;
    const Shape stored = withSize(withSize(shape, last, shape[last - 1]), last - 1, shape[last]);
    Strides strides = contiguousStrides(stored);
    std::swap(strides[last - 1], strides[last]);
    if (copy->walk != Walk(shape, {0, strides})) return;
    input = copy->source;
    shape = stored;
    adjoint = !adjoint;
  }

  Program& program_;
  std::unordered_map<ValueId, Copy> copies_;  // by their outputs
};

}  // namespace

void readThroughCopies(Program& program) {
  Simplifier simplifier(program);
  for (Instruction& instruction : program.instructions) simplifier.visit(instruction);
}

}  // namespace dodiff::detail
