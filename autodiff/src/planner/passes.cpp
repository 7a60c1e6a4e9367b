#include "planner/passes.hpp"

#include "planner/evaluate.hpp"

namespace dodiff::detail {

void runPasses(Program& program) {
  Passes& passes = program.passes;
  // The check names the node at fault, so it needs a step for each.
  if (program.checksNonFinite)
    passes = {
        .fold = false, .merge = false, .simplify = false, .fuse = false, .hoist = false, .epilogues = false};
  if (passes.fold) foldConstants(program);
  prepareKernels(program);
  if (passes.merge) mergeEqual(program);
  if (passes.simplify) readThroughCopies(program);
  dropDeadCode(program);
  if (passes.fuse) fuseTiles(program);
  if (passes.hoist) packInvariantFactors(program);
  if (passes.epilogues) attachEpilogues(program);
  completeKernels(program);
  copyLeafResults(program);
  if (program.checksNonFinite) guardAgainstNonFinite(program);
  scheduleUpdates(program);
}

}  // namespace dodiff::detail
