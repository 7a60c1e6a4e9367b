// Weights are packed once. In conv2d(x, permute(w)), with a w that the plan does not write, the permutation
// and the packing move into a program of their own. That runs only after w has changed, and all of the
// graph's plans share its result.

#include <algorithm>
#include <map>
#include <set>

#include "linalg/array/array_access.hpp"
#include "passes/folded_constants.hpp"
#include "passes/passes.hpp"

namespace dodiff::detail {
namespace {

/// A smaller weight is read where it lies, and a smaller result is as soon computed again.
constexpr std::size_t leastPackedBytes = 16 << 10, leastComputedBytes = 1 << 10;

/// So that planning takes linear time.
constexpr std::size_t mostInstructions = 32;

std::uint64_t keyWithAll(std::uint64_t key, std::span<const std::int64_t> numbers) {
  for (const std::int64_t number : numbers) key = keyWith(key, number);
  return keyWith(key, numbers.size());
}

std::uint64_t keyWithAll(std::uint64_t key, const Walk& walk) {
  for (const Dimension& each : walk.runs.outer) key = keyWithAll(key, std::array{each.size, each.strides[0]});
  return keyWithAll(key, std::array{walk.offset, walk.runs.run.size, walk.stride()});
}

/// A hash of all that it does, since one node's may depend on the shapes of a plan's feeds.
std::uint64_t keyOfTiles(const TileSpec& spec) {
  const auto number = [](auto x) { return static_cast<std::int64_t>(x); };
  std::uint64_t key = keyWithAll(0, std::array{spec.count, spec.width});
  for (const TileSpec::Term& term : spec.terms) {
    key = keyWithAll(key, std::array{number(term.rule.index()), number(term.type), number(term.perRow)});
    for (const std::size_t operand : term.operands) key = keyWith(key, operand);
    if (const auto* read = std::get_if<TileSpec::Read>(&term.rule))
      key = keyWithAll(keyWith(key, read->input), read->walk);
    if (const auto* map = std::get_if<TileSpec::Map>(&term.rule))
      key = keyWith(key, reinterpret_cast<std::uintptr_t>(map->code.loop));
    if (const auto* rows = std::get_if<TileSpec::MapRows>(&term.rule))
      key = keyWith(key, reinterpret_cast<std::uintptr_t>(rows->loop));
  }
  for (const TileSpec::Write& write : spec.writes) {
    key = keyWithAll(key, std::array{number(write.term), number(write.output), number(write.rule.index())});
    if (const auto* scatter = std::get_if<TileSpec::Scatter>(&write.rule))
      key = keyWithAll(key, scatter->walk);
    if (const auto* total = std::get_if<TileSpec::Total>(&write.rule))
      key = keyWithAll(key, std::array{total->columns, number(total->divisor)});
  }
  return key;
}

class Keeper {
 public:
  Keeper(Program& program, const BackEnd& backEnd)
      : program_(program), backEnd_(backEnd), given_(std::exchange(program.instructions, {})) {
    for (const Program::Assignment& update : program.updates) written_.insert(update.target);
  }

  bool run() {
    for (std::size_t index = 0; index < given_.size(); ++index) {
      Instruction& instruction = given_[index];
      auto* convolution = arrayWorkOf<ConvolutionStep>(instruction.kernel);
      if (ProductSpec* product = instruction.kernel.product.get()) {
        if (keepWeight(instruction, product)) product->packing = Packing::InMemory;
      } else if (convolution != nullptr && convolution->kind != ConvolutionStep::Kind::FilterGradient) {
        const bool packs = convolution->kind == ConvolutionStep::Kind::Forward && convolution->groups == 1 &&
                           !convolution->needsDoubles();
        const ProductSpec patches = convolution->asProduct();
        convolution->packedFilter = keepWeight(instruction, packs ? &patches : nullptr);
      }
      if (!settles(instruction)) {
        program_.instructions.push_back(std::move(instruction));
        continue;
      }
      for (const ValueId id : instruction.outputs) makers_[id] = index;
      program_.instructions.push_back(instruction);
    }
    return !made_.empty();
  }

 private:
  /// Whether it is the same in each run, until a variable is changed from outside the plan.
  bool isSettled(ValueId id) const {
    const ValueId root = program_.rootOf(id);
    const Value& value = program_.values[root];
    if (value.source == Value::Source::Stored)
      return !written_.contains(root) && value.variable != value.variable->graph->runContext().runs;
    return value.source == Value::Source::Constant ? value.array.has_value() : makers_.contains(root);
  }

  /// Whether its outputs are settled, and are no larger than weights are.
  bool settles(const Instruction& instruction) const {
    const TileSpec* tiles = instruction.kernel.tiles.get();
    if (tiles == nullptr || tiles->canFail() || !instruction.node->traits.pure) return false;
    std::int64_t allowed = 0;
    for (const ValueId id : instruction.inputs) {
      if (!isSettled(id)) return false;
      allowed += program_.values[program_.rootOf(id)].type.shape.elementCount();
    }
    return tiles->count <= allowed;
  }

  /// The instructions that a settled value needs, by their places; or more than the most, if it needs more.
  std::set<std::size_t> instructionsFor(ValueId weight) const {
    std::set<std::size_t> needed;
    for (std::vector<ValueId> left = {weight}; !left.empty() && needed.size() <= mostInstructions;) {
      const auto maker = makers_.find(program_.rootOf(left.back()));
      left.pop_back();
      if (maker != makers_.end() && needed.insert(maker->second).second)
        left.insert(left.end(), given_[maker->second].inputs.begin(), given_[maker->second].inputs.end());
    }
    return needed;
  }

  /// Lets the instruction read a kept array for its second input, if that pays. Returns whether the array is
  /// packed for the product.
  bool keepWeight(Instruction& reader, const ProductSpec* product) {
    const ValueId weight = program_.rootOf(reader.inputs[1]);
    if (!isSettled(weight)) return false;
    const std::set<std::size_t> needed = instructionsFor(weight);
    const TensorType type = program_.values[weight].type;
    const std::size_t least =
        needed.empty() && (product == nullptr || !product->ofCodes) ? leastPackedBytes : leastComputedBytes;
    if (needed.size() > mostInstructions || byteCount(type.shape, type.dataType) < least) return false;
    const std::int64_t packedSize = product == nullptr ? 0 : backEnd_.packedSize(*product);
    if (packedSize == 0 && needed.empty()) return false;

    Extract extract{FoldedConstants::of(*reader.node->outputs[0]->graph)};
    for (const std::size_t index : needed)
      add(extract, given_[index], keyOfTiles(*given_[index].kernel.tiles));
    ValueId result = valueIn(extract, weight);
    if (packedSize != 0) {
      const Factor& b = product->b;
      extract.key =
          keyWithAll(keyWithAll(extract.key, b.window.strides),
                     std::array{b.shape[-2], b.shape[-1], b.window.offset, std::int64_t{b.adjoint}});
      const ValueId packed = extract.program.add({{product->type, {packedSize}}, Value::Source::Computed});
      extract.program.instructions.push_back(
          {reader.node, {result}, {packed}, {.step = stepOf(PackStep{*product})}});
      result = packed;
    }
    reader.inputs[1] = keptValue(std::move(extract), result, reader.node->inputs[1]);
    return packedSize != 0;
  }

  /// Part of the program as a program of its own.
  struct Extract {
    FoldedConstants& shared;
    Program program = {};
    VariableList sources = {};
    std::map<ValueId, ValueId> values = {};  // by the roots that they stand for
    std::uint64_t key = 0;
  };

  ValueId valueIn(Extract& extract, ValueId id) const {
    const Value& value = program_.values[program_.rootOf(id)];
    const auto [found, isNew] = extract.values.try_emplace(program_.rootOf(id));
    if (isNew) {
      found->second = extract.program.add(value);
      if (value.source == Value::Source::Stored) extract.sources.push_back(value.variable);
      const std::uint64_t leaf = value.source == Value::Source::Stored ? value.variable->serial
                                 : value.array                         ? extract.shared.keyOf(*value.array)
                                                                       : 0;
      extract.key = keyWith(keyWith(extract.key, value.type), leaf);
    }
    extract.key = keyWith(extract.key, found->second);
    return found->second;
  }

  void add(Extract& extract, Instruction instruction, std::uint64_t key) const {
    extract.key = keyWith(extract.key, key);
    for (ValueId& id : instruction.inputs) id = valueIn(extract, id);
    for (ValueId& id : instruction.outputs) id = valueIn(extract, id);
    extract.program.instructions.push_back(std::move(instruction));
  }

  /// Adds the step that gives the result, unless it has been added.
  ValueId keptValue(Extract extract, ValueId result, const Variable* variable) {
    const TensorType type = extract.program.values[result].type;
    const std::uint64_t key = keyWith(keyWith(extract.key, result), type);
    const auto [found, isNew] = made_.try_emplace(key);
    if (!isNew) return found->second;
    const std::shared_ptr<KeptArray> kept = extract.shared.kept(key, type);
    if (kept.use_count() == 1) program_.keptBytes += byteCount(kept->array);
    const Value home{type, Value::Source::Stored, variable, kept->array};
    extract.program.updates = {{extract.program.add(home), result}};
    fuseTiles(extract.program, backEnd_);
    found->second = program_.add(home);
    written_.insert(found->second);
    program_.instructions.push_back(
        {nullptr,
         {},
         {found->second},
         {.step = stepOf(KeptStep{std::move(extract.program), extract.sources, kept})}});
    return found->second;
  }

  Program& program_;
  const BackEnd& backEnd_;
  std::vector<Instruction> given_;
  std::set<ValueId> written_;
  std::unordered_map<ValueId, std::size_t> makers_;  // of the settled values, among those given
  std::unordered_map<std::uint64_t, ValueId> made_;
};

}  // namespace

void keepWeights(Program& program, const BackEnd& backEnd) {
  const auto multiplies = [](const Instruction& instruction) {
    return instruction.kernel.product || arrayWorkOf<ConvolutionStep>(instruction.kernel) != nullptr;
  };
  // Another plan of the same step of training changes all the weights after each run.
  const auto isOfFit = [](const Instruction& instruction) { return instruction.node->traits.isTransient; };
  if (std::ranges::any_of(program.instructions, isOfFit)) return;
  if (std::ranges::any_of(program.instructions, multiplies) && Keeper(program, backEnd).run())
    dropDeadCode(program);
}

}  // namespace dodiff::detail
