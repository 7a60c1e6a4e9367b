#include "passes/passes.hpp"

#include "autodiff/nesting.hpp"
#include "program/steps.hpp"

namespace dodiff::detail {

void runPasses(Program& program, const BackEnd& backEnd, bool isBody) {
  Passes& passes = program.passes;
  // The check names the node at fault, so it needs a step for each.
  if (program.checksNonFinite)
    passes = {.fold = false,
              .merge = false,
              .simplify = false,
              .fuse = false,
              .hoist = false,
              .epilogues = false,
              .native = false};
  if (passes.fold) foldConstants(program);
  if (passes.merge) mergeLoops(program);
  prepareKernels(program);
  if (passes.merge) mergeEqual(program);
  if (passes.simplify) sumParts(program);
  if (passes.simplify) keepChannelsLast(program);
  if (passes.simplify) readThroughCopies(program);
  if (passes.simplify) readThroughPadding(program);
  dropDeadCode(program);
  if (!program.checksNonFinite) skipUnreadRows(program);  // the check reads them
  if (passes.hoist && !isBody && backEnd.keepsArrays()) keepWeights(program, backEnd);
  if (passes.fuse) fuseTiles(program, backEnd);
  if (passes.hoist) packInvariantFactors(program, backEnd);
  if (passes.epilogues) attachEpilogues(program, backEnd);

  for (const Instruction& instruction : program.instructions) {
    if (!instruction.kernel.step) continue;
    for (Body& body : instruction.kernel.step->bodies) {
      const auto descend = [&] {
        requireStackForBody();
        runPasses(body.program, backEnd, true);
      };
      located(instruction.node->site, descend, Inner::Keep);
    }
  }
}

}  // namespace dodiff::detail
