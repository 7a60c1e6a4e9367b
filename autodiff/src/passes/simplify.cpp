// A copy (a broadcast, a slice, a permutation) only moves elements. Once nothing reads it, it is dead code.

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "linalg/product/matrix_product.hpp"
#include "linalg/tiles/tile_spec.hpp"
#include "passes/grouping.hpp"
#include "passes/passes.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {
namespace {

/// Runs this long are read about as quickly as an array of their own.
constexpr std::int64_t longRun = 16;

struct Copy {
  ValueId source;
  Walk walk;
};

bool isQuick(const Walk& walk) {
  return walk.isContiguous() || walk.stride() == 0 ||
         (walk.stride() == 1 && (walk.repeats() || walk.runs.run.size >= longRun));
}

class Simplifier {
 public:
  explicit Simplifier(Program& program) : program_(program) {}

  void visit(Instruction& instruction) {
    if (ProductSpec* spec = instruction.kernel.product.get()) {
      readThrough(instruction.inputs[0], spec->a, spec->type);
      readThrough(instruction.inputs[1], spec->b, spec->type);
    }
    if (auto* spec = arrayWorkOf<AttentionSpec>(instruction.kernel)) {
      for (const AttentionSpec::Input input : AttentionSpec::strided) {
        const Copy* copy =
            input < instruction.inputs.size() ? copyBehind(instruction.inputs[input]) : nullptr;
        if (copy != nullptr && spec->readThrough(input, copy->walk)) instruction.inputs[input] = copy->source;
      }
    }
    if (!instruction.kernel.tiles || instruction.kernel.tiles->width > longestFusedRow) return;
    const auto isCopy = [&](ValueId id) { return copyBehind(id) != nullptr; };
    if (std::ranges::any_of(instruction.inputs, isCopy) || !readsEachInput(instruction)) {
      TileSpec spec = *instruction.kernel.tiles;
      for (TileSpec::Term& term : spec.terms) {
        if (auto* read = std::get_if<TileSpec::Read>(&term.rule)) readThrough(instruction, *read);
      }
      keepReadInputs(instruction, spec);
      instruction.kernel.tiles = std::make_shared<const TileSpec>(std::move(spec));
    }
    for (std::size_t output = 0; output < instruction.outputs.size(); ++output)
      noteIfCopy(instruction, output);
  }

 private:
  const Copy* copyBehind(ValueId id) const {
    const auto found = copies_.find(program_.rootOf(id));
    return found == copies_.end() ? nullptr : &found->second;
  }

  std::int64_t countOf(ValueId id) const { return program_.values[id].type.shape.elementCount(); }

  void readThrough(Instruction& instruction, TileSpec::Read& read) const {
    const Copy* copy = copyBehind(instruction.inputs[read.input]);
    const std::optional<Walk> walk = copy == nullptr ? std::nullopt : read.walk.through(copy->walk);
    if (!walk || (isQuick(read.walk) && !isQuick(*walk))) return;
    read.walk = *walk;
    read.input = instruction.inputs.size();
    instruction.inputs.add(copy->source);
    instruction.kernel.step = {};
  }

  void noteIfCopy(const Instruction& instruction, std::size_t output) {
    const TileSpec& spec = *instruction.kernel.tiles;
    const std::optional<std::size_t> term = spec.termStoredIn(output);
    const auto* read = term ? std::get_if<TileSpec::Read>(&spec.terms[*term].rule) : nullptr;
    const ValueId id = instruction.outputs[output];
    if (read == nullptr || program_.rootOf(id) != id) return;
    const ValueId source = instruction.inputs[read->input];
    if (instruction.outputs.size() == 1 && read->walk.isStraight() && countOf(source) == countOf(id)) {
      program_.values[id].root = program_.rootOf(source);
    } else {
      copies_.emplace(id, Copy{source, read->walk});
    }
  }

  /// Before fusing, each Read has an input of its own.
  static bool readsEachInput(const Instruction& instruction) {
    const auto isRead = [](const TileSpec::Term& term) {
      return std::holds_alternative<TileSpec::Read>(term.rule);
    };
    return std::ranges::count_if(instruction.kernel.tiles->terms, isRead) == std::ssize(instruction.inputs) ||
           instruction.inputs.size() == 1;
  }

  /// Inputs that are no longer read would keep their instructions alive.
  static void keepReadInputs(Instruction& instruction, TileSpec& spec) {
    ValueList kept;
    for (TileSpec::Term& term : spec.terms) {
      auto* read = std::get_if<TileSpec::Read>(&term.rule);
      if (read == nullptr) continue;
      const auto place = std::ranges::find(kept, instruction.inputs[read->input]) - kept.begin();
      if (place == std::ssize(kept)) kept.add(instruction.inputs[read->input]);
      if (std::exchange(read->input, place) != static_cast<std::size_t>(place)) instruction.kernel.step = {};
    }
    instruction.inputs = std::move(kept);
  }

  void readThrough(ValueId& input, Factor& factor, DataType type) const {
    const Copy* copy = copyBehind(input);
    const std::optional<Factor> direct = copy == nullptr ? std::nullopt : factor.through(copy->walk, type);
    if (!direct) return;
    input = copy->source;
    factor = *direct;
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
