// A run begins at a short product on a batch, and takes in each later step that goes on with its rows. A
// step in between moves before the run if it needs none of it, and else after.

#include <algorithm>
#include <map>
#include <unordered_set>

#include "cpu/row_parts.hpp"
#include "linalg/array/array_access.hpp"

namespace dodiff::detail {
namespace {

/// Beside a step that takes a part longer than the first, a meeting costs little. A run that takes less than
/// the second is not worth a thread. In cycles.
constexpr double mostMemberCost = 60000, leastRunCost = 20000;

/// What moves after a run keeps its inputs alive until then.
constexpr std::size_t fewestMembers = 3, mostInstructions = 96;

std::int64_t partsOfRun(const Instruction& first) {
  const ProductSpec* product = productIn(first);
  if (product == nullptr || product->a.adjoint || product->c.elementCount() == 0) return 1;
  const std::int64_t rows = product->c.elementCount() / product->c[-1];
  std::int64_t parts = rows < 128 ? 1 : 2;
  while (parts > 1 && rows % (2 * parts) == 0 && rows / (2 * parts) >= 128) parts *= 2;
  return parts;
}

class RunFinder {
 public:
  explicit RunFinder(Program& program)
      : program_(program),
        given_(std::exchange(program.instructions, {})),
        isUpdate_(program.values.size()),
        lastRead_(program.values.size()) {
    for (std::size_t index = 0; index < given_.size(); ++index) {
      for (const ValueId id : given_[index].inputs) lastRead_[program.rootOf(id)] = index;
    }
    for (const ValueId id : program.results()) lastRead_[program.rootOf(id)] = none;
    for (const Program::Assignment& update : program.updates) isUpdate_[program.rootOf(update.value)] = true;
  }

  void run() {
    for (std::size_t index = 0; index < given_.size();) {
      Run found = runFrom(index);
      if (found.members.size() < fewestMembers || found.cost < leastRunCost) {
        program_.instructions.push_back(std::move(given_[index++]));
        continue;
      }
      for (const std::size_t each : found.before) program_.instructions.push_back(std::move(given_[each]));
      add(found);
      for (const std::size_t each : found.after) program_.instructions.push_back(std::move(given_[each]));
      index = found.end;
    }
  }

 private:
  struct Run {
    std::int64_t parts;
    std::size_t end;
    std::vector<RowPart> members = {};
    std::vector<std::size_t> before = {}, after = {};
    double cost = 0;
  };
  using Values = std::unordered_set<ValueId>;

  bool readsAny(const Instruction& instruction, const Values& values) const {
    return std::ranges::any_of(instruction.inputs,
                               [&](ValueId id) { return values.contains(program_.rootOf(id)); });
  }

  /// `split` are the values that the run has made so far.
  std::optional<RowPart> asMember(const Instruction& instruction, std::int64_t parts,
                                  const Values& split) const {
    if (std::ranges::any_of(instruction.outputs, [&](ValueId id) -> bool { return isUpdate_[id]; }))
      return {};
    std::optional<RowPart> part = rowPartOf(program_, instruction, parts);
    for (std::size_t i = 0; part && i < instruction.inputs.size(); ++i) {
      if (split.contains(program_.rootOf(instruction.inputs[i])) && !part->splitInputs.has(i)) return {};
    }
    return part && part->cost <= mostMemberCost ? part : std::nullopt;
  }

  /// Steps that can fail, or that a user wrote, keep their order.
  static bool mayMove(const Kernel& kernel) {
    return kernel.tiles
               ? !kernel.tiles->canFail()
               : kernel.product || workOf<EpilogueStep>(kernel) != nullptr ||
                     workOf<KeptStep>(kernel) != nullptr || arrayWorkOf<SumSpec>(kernel) != nullptr ||
                     arrayWorkOf<CopyStep>(kernel) != nullptr;
  }

  Run runFrom(std::size_t first) const {
    Run found{partsOfRun(given_[first]), first};
    Values split;
    Values late;  // what is whole only after the run
    for (; found.parts > 1 && found.end < std::min(given_.size(), first + mostInstructions); ++found.end) {
      const Instruction& instruction = given_[found.end];
      const bool waits = readsAny(instruction, late);
      const bool follows = readsAny(instruction, split);
      std::optional<RowPart> part = follows || productIn(instruction) != nullptr
                                        ? asMember(instruction, found.parts, split)
                                        : std::nullopt;
      if (part && !waits) {
        for (std::size_t i = 0; i < instruction.outputs.size(); ++i)
          (part->summedOutputs.has(i) ? late : split).insert(instruction.outputs[i]);
        found.cost += part->cost;
        found.members.push_back(std::move(*part));
      } else if (part || found.end == first || !mayMove(instruction.kernel)) {
        break;
      } else if (waits || follows) {
        late.insert(instruction.outputs.begin(), instruction.outputs.end());
        found.after.push_back(found.end);
      } else {
        found.before.push_back(found.end);
      }
    }
    return found;
  }

  Values readBy(const std::vector<std::size_t>& places) const {
    Values roots;
    for (const std::size_t each : places) {
      for (const ValueId id : given_[each].inputs) roots.insert(program_.rootOf(id));
    }
    return roots;
  }

  /// Adds the run's step, and then those that add up its parts' terms.
  void add(Run& found) {
    const Values readAfter = readBy(found.after);
    Program body;
    body.passes = program_.passes;
    PartsStep step{found.parts, {}, {}};
    Instruction joint{found.members.back().instruction.node, {}, {}};
    std::vector<Instruction> sums;
    std::map<std::pair<ValueId, bool>, ValueId> inside;  // by root, and whether it is split

    const auto input = [&](ValueId root, bool isSplit) {
      const auto [known, isNew] = inside.try_emplace({root, isSplit});
      if (!isNew) return known->second;
      const Value& value = program_.values[root];
      if (value.source == Value::Source::Constant && !isSplit) return known->second = body.add(value);
      const TensorType type = isSplit ? partOf(value.type, found.parts) : value.type;
      joint.inputs.add(root);
      step.inputBytes.push_back(isSplit ? byteCount(type.shape, type.dataType) : 0);
      return known->second = body.feeds.emplace_back(body.add({type, Value::Source::Fed}));
    };
    const auto output = [&](ValueId id, bool isSummed, const Node* node) {
      const TensorType whole = program_.values[id].type;
      const TensorType type = isSummed ? whole : partOf(whole, found.parts);
      const ValueId own = inside[{id, true}] = body.add({type, Value::Source::Computed});
      if (!isSummed && lastRead_[id] < found.end && !readAfter.contains(id)) return own;
      body.outputs.push_back(own);
      step.outputBytes.push_back(byteCount(type.shape, type.dataType));
      const Shape terms = {found.parts, whole.shape.elementCount()};
      joint.outputs.add(isSummed ? program_.add({{whole.dataType, terms}, Value::Source::Computed}) : id);
      if (isSummed)
        sums.push_back({node,
                        {joint.outputs.back()},
                        {id},
                        {.step = stepOf(ArrayStep(SumSpec{whole.dataType, terms, {terms[1]}, {}}))}});
      return own;
    };
    for (auto& [instruction, splitInputs, summedOutputs, cost] : found.members) {
      for (std::size_t i = 0; i < instruction.inputs.size(); ++i)
        instruction.inputs[i] = input(program_.rootOf(instruction.inputs[i]), splitInputs.has(i));
      for (std::size_t i = 0; i < instruction.outputs.size(); ++i)
        instruction.outputs[i] = output(instruction.outputs[i], summedOutputs.has(i), instruction.node);
      body.instructions.push_back(std::move(instruction));
    }
    std::vector<Body> bodies;
    bodies.push_back({"each part", {}, std::move(body)});
    joint.kernel = {.step = stepOf(std::move(step), std::move(bodies))};
    program_.instructions.push_back(std::move(joint));
    std::ranges::move(sums, std::back_inserter(program_.instructions));
  }

  Program& program_;
  std::vector<Instruction> given_;
  std::vector<bool> isUpdate_;
  std::vector<std::size_t> lastRead_;  // among those given; `none` for a result
};

}  // namespace

void joinRunsByRows(Program& program) {
  if (std::ranges::any_of(program.instructions, [](const Instruction& each) { return partsOfRun(each) > 1; }))
    RunFinder(program).run();
}

}  // namespace dodiff::detail
