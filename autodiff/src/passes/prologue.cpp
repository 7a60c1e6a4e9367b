// A loop's body multiplies by the same weights in every step, so they are packed once, before the first.

#include <map>

#include "passes/passes.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {

void packInvariantFactors(Program& program, const BackEnd& backEnd) {
  std::vector<Instruction> prologue;
  std::map<std::tuple<ValueId, bool, std::vector<std::int64_t>, std::int64_t, Strides>, ValueId> packs;
  for (Instruction& instruction : program.instructions) {
    ProductSpec* spec = instruction.kernel.product.get();
    if (spec == nullptr || backEnd.packedSize(*spec) == 0) continue;
    const ValueId factor = program.rootOf(instruction.inputs[1]);
    if (!program.values[factor].invariant) continue;
    const auto [pack, isNew] = packs.try_emplace(
        {factor, spec->b.adjoint, spec->b.shape.toVector(), spec->b.window.offset, spec->b.window.strides});
    if (isNew) {
      pack->second = program.add({{spec->type, {backEnd.packedSize(*spec)}}, Value::Source::Computed});
      program.values[pack->second].invariant = true;
      prologue.push_back({instruction.node, {factor}, {pack->second}, {.step = stepOf(PackStep{*spec})}});
    }
    instruction.inputs[1] = pack->second;
    spec->packing = Packing::InCache;
  }
  program.instructions.insert(program.instructions.begin(), prologue.begin(), prologue.end());
  program.prologueSteps = prologue.size();
}

}  // namespace dodiff::detail
